"""Tables whose rows trade keys between shards, and backups of them that are stopped."""

import itertools
import os
import shutil
import sqlite3
from contextlib import closing, contextmanager

from support.extension import connect, rows
from support.history import backup, disable
from support.probe import FAIL, connect_probed, store_requests
from support.upkeep import create, enable, maintain
from support.writing import flush, insert, open_lance, refused

COLUMNS = "id SMALLINT PRIMARY KEY, name TEXT"
RECORD = "_backup/version-earlier"
WALKS_ALL = "WALK_STRIDE" in os.environ
WRITES = ("create", "write", "replace", "delete")


def keys_by_bucket(place, buckets):
    with closing(open_lance(create(place, COLUMNS, buckets=buckets))) as db:
        insert(db, *((id, "") for id in range(1000)))
        found = rows(db, "SELECT _shard_id, id FROM t ORDER BY 1, 2")
    return [[id for _, id in each] for _, each in itertools.groupby(found, lambda row: row[0])]


def move(db, name, key):
    assert db.execute("UPDATE t SET id = ? WHERE name = ?", (key, name)).rowcount == 1


def with_two_shards(table, keys):
    """Of three buckets. Each has a flushed and an unflushed row."""
    with closing(open_lance(create(table, COLUMNS, buckets=3))) as db:
        insert(db, (keys[0][0], "a"), (keys[1][0], "b"))
        flush(db)
        insert(db, (keys[0][1], "c"), (keys[1][1], "d"))
    return table


def trade(table, keys):
    """Two rows swap their keys, which no order of single writes could copy, and two move on."""
    with closing(open_lance(table)) as db:
        for name, key in [("a", keys[0][2]), ("b", keys[0][0]), ("a", keys[1][0])]:
            move(db, name, key)
        move(db, "c", keys[2][0])
        flush(db)
        move(db, "d", keys[0][3])


def counts(request):
    """Whether it is a write that a reader could notice."""
    return request.operation in WRITES and "_gen_" not in request.key


@contextmanager
def dying_at(matches):
    """All requests fail from the first that matches. Yields a list, which gets that one."""
    fatal = []

    def die(request):
        if not fatal and matches(request):
            fatal.append(request)
        return FAIL if fatal else None

    with store_requests(die):
        yield fatal


def after_so_many(count, matches):
    """Matches one request, once `count` others have."""
    numbers = itertools.count()
    return lambda request: matches(request) and next(numbers) == count


def stopped_backup(source, copy, after):
    """It makes that many writes that count. Returns whether it had more to make."""
    with dying_at(after_so_many(after, counts)) as fatal, closing(connect_probed()) as db:
        try:
            backup(source, copy, db=db)
        except sqlite3.OperationalError as error:
            assert "injected fault" in str(error)
    return bool(fatal)


def stop_before(source, copy, matches):
    """The backup dies at the first request that matches."""
    with dying_at(matches), refused("injected fault"), closing(connect_probed()) as db:
        backup(source, copy, db=db)


def removes_record(request):
    return request.operation == "delete" and request.key == RECORD


def midway():
    """For stop_before: the version and the first shard are published."""
    shards = set()

    def matches(request):
        if request.operation == "create" and "/wal/" in request.key:
            shards.add(request.key.partition("/wal/")[0])
        return len(shards) > 1

    return matches


def named_rows(table, db=None):
    """From a new connection unless one is given."""
    if db is None:
        with closing(connect()) as new:
            return named_rows(table, new)
    return sorted(rows(db, "SELECT row ->> 'id', row ->> 'name' FROM lance_rows(?)", table))


def trade_and_compact(source, keys):
    trade(source, keys)
    maintain(source)
    with closing(open_lance(source)) as db:
        move(db, "b", keys[2][1])
        move(db, "c", keys[1][2])


def look_up(db, wanted):
    """Each key by itself, so that only its shard is read."""
    found = (rows(db, "SELECT id, name FROM t WHERE id = ?", key) for key in sorted(wanted))
    return [*itertools.chain(*found)]


def without_shards(table):
    disable(table)
    shutil.rmtree(table / "_mem_wal")
    enable(table, buckets=3)
