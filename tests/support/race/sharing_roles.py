"""Writers that all meet in one shard: they add rows to a table without a key, and count."""

import time

from support.extension import scalar
from support.race.our_roles import body_of, commit, maintain, open_rows, stalling


def new_row(context):
    """No two roles or lives make the same id."""
    id = next(context.values) * 10 + context.number
    return (id, id, body_of(id))


@stalling
def appender(context):
    db = open_rows(context.uri, "max_memtable_rows=20")
    while True:
        time.sleep(context.choose.uniform(0, 0.01))
        yield
        added = [new_row(context) for _ in range(context.choose.randint(1, 2))]
        db.execute("BEGIN")
        db.executemany("INSERT INTO t VALUES (?, ?, ?)", added)
        commit(db, context.journal, {id: value for id, value, _ in added})
        if context.choose.random() < 0.1:
            yield
            maintain(db, "lance_flush", "t")


@stalling
def counter(context):
    db = open_rows(context.counters)
    while True:
        time.sleep(context.choose.uniform(0, 0.01))
        yield
        key = context.choose.randrange(2)
        db.execute("BEGIN")
        db.execute("UPDATE t SET value = value + 1 WHERE id = ?", [key])
        value = scalar(db, "SELECT value FROM t WHERE id = ?", key)
        context.journal.note("counting", key=key)
        db.execute("COMMIT")
        context.journal.note("counted", key=key, value=value)
        if context.choose.random() < 0.1:
            maintain(db, "lance_flush", "t")


@stalling
def tidier(context):
    db = open_rows(context.uri)
    while True:
        yield
        uri = context.choose.choice([context.uri, context.counters])
        maintain(db, "lance_compact", uri, *context.commit_options)
        yield
        context.journal.note("vacuumed", **maintain(db, "lance_vacuum", uri, "older_than=0s"))
        time.sleep(0.05)
