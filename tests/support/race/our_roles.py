"""What our own processes do in a race. None of them imports Lance."""

import fcntl
import functools
import json
import os
import random
import shutil
import sqlite3
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from support.extension import quote, scalar
from support.probe import connect_probed, store_requests
from support.race.journal import PRESENT

COLUMNS = "id INTEGER PRIMARY KEY, value INTEGER, body TEXT"
MOVING_ROWS = 6


def body_of(key):
    return f"row {key} " * (key % 5)


def stalling(role):
    """Makes a role pause now and then between two store requests, where others can overtake it."""

    @functools.wraps(role)
    def with_stalls(context):
        choose = random.Random(context.choose.random())

        def stall(request):
            if request.starts_batch and choose.random() < 0.005:
                time.sleep(choose.uniform(0, 0.4))

        with store_requests(stall):
            yield from role(context)

    return with_stalls


def open_rows(uri, *options):
    db = connect_probed(timeout=60)
    arguments = ", ".join([quote(uri), "catalog='none'", *options])
    db.execute(f"CREATE VIRTUAL TABLE t USING lance({arguments})")
    return db


def read_rows(db, journal, keys=None):
    where = f"WHERE id IN ({','.join(map(str, keys))})" if keys else ""
    with journal.reading(keys) as found:
        for key, value, body in db.execute(f"SELECT id, value, body FROM t {where}"):
            assert body == body_of(key), f"key {key} has the body {body!r}"
            found.append((key, value))


def change_row(db, context, key, changes):
    """Whether an UPDATE or a DELETE finds its row is a read too."""
    value = next(context.values)
    verb = context.choose.choice(["INSERT", "INSERT", "UPDATE", "UPDATE", "DELETE", "IGNORE"])
    row = (key, value, body_of(key))
    if verb == "INSERT":
        db.execute("INSERT OR REPLACE INTO t VALUES (?, ?, ?)", row)
        changes[key] = value
        return
    with context.journal.reading([key]) as found:
        if verb == "UPDATE":
            cursor = db.execute("UPDATE t SET value = ? WHERE id = ?", (value, key))
        elif verb == "DELETE":
            cursor = db.execute("DELETE FROM t WHERE id = ?", (key,))
        else:
            cursor = db.execute("INSERT OR IGNORE INTO t VALUES (?, ?, ?)", row)
        if bool(cursor.rowcount) != (verb == "IGNORE"):
            found.append((key, PRESENT))
    if cursor.rowcount:
        changes[key] = None if verb == "DELETE" else value


def commit(db, journal, changes):
    try:
        with journal.writing(changes):
            db.execute("COMMIT")
    except sqlite3.Error as error:
        if "may have been written" not in str(error):
            journal.note("refused")
        raise


@stalling
def writer(context):
    db, choose = open_rows(context.uri), context.choose
    while True:
        time.sleep(choose.uniform(0, 0.01))
        yield
        changes = {}
        db.execute("BEGIN")
        for key in choose.sample(context.keys, choose.randint(1, 4)):
            change_row(db, context, key, changes)
        if choose.random() < 0.05:
            db.execute("ROLLBACK")
        else:
            commit(db, context.journal, changes)
        if choose.random() < 0.25:
            yield
            context.journal.note(
                "flushed", sstables=len(json.loads(scalar(db, "SELECT lance_flush('t')")))
            )


@stalling
def mover(context):
    """Gives its rows ever new keys, in a table of their own."""
    db, choose = open_rows(context.movers), context.choose
    while True:
        time.sleep(choose.uniform(0, 0.005))
        yield
        name, key = choose.randrange(MOVING_ROWS), next(context.values)
        [(old,), *twins] = db.execute("SELECT id FROM t WHERE value = ?", (name,)).fetchall()
        if db.execute("UPDATE t SET id = ? WHERE id = ?", (key, old)).rowcount:
            db.executemany("DELETE FROM t WHERE id = ?", twins)  # left by a move that was killed
        context.journal.note("moved")
        if choose.random() < 0.05:
            yield
            maintain(db, "lance_maintain", context.movers, "older_than=0s", *context.commit_options)


@stalling
def reader(context):
    db, choose = open_rows(context.uri), context.choose
    while True:
        yield
        read_rows(
            db,
            context.journal,
            context.keys and choose.choice([None, choose.sample(context.keys, 8)]),
        )
        time.sleep(choose.uniform(0, 0.02))


def maintain(db, function, *arguments):
    return json.loads(
        scalar(db, f"SELECT {function}({','.join('?' * len(arguments))})", *arguments)
    )


@stalling
def compactor(context):
    db, choose = connect_probed(), context.choose
    while True:
        # Both rest together at times, so that a backlog grows and Lance's upserts get through.
        time.sleep(max(0, 0.5 - time.monotonic() % 1.5))
        yield
        options = [*context.commit_options, *choose.choice([[], ["max_bytes=2KiB"]])]
        result = maintain(db, "lance_compact", context.uri, *options)
        context.journal.note("compacted", sstables=result["sstables"])
        time.sleep(0 if result["sstables"] else 0.03)


def age_old_manifests(table):
    """All but the last few of each shard become two days old, as if their users had stalled."""
    for directory in table.glob("_mem_wal/*/manifest"):
        for path in sorted(directory.glob("*.binpb"), key=lambda path: path.name[63::-1])[:-3]:
            with suppress(FileNotFoundError):
                os.utime(path, (time.time() - 2 * 86400,) * 2)


@stalling
def vacuum(context):
    db, choose = connect_probed(), context.choose
    while True:
        if context.prunes:
            age_old_manifests(Path(context.uri))
        yield
        older_than = choose.choice(["0s", "0s", "0s", "1s"])
        result = maintain(db, "lance_vacuum", context.uri, f"older_than={older_than}")
        context.journal.note("vacuumed", **result)
        time.sleep(0 if result["files"] else 0.03)


@contextmanager
def cleanup_lock(context, lock):
    """A cleanup with no grace can undo a commit of Lance's own. Ours get no such shelter."""
    with open(context.directory / "cleanup.lock", "w") as file:
        fcntl.flock(file, lock)
        yield


@stalling
def optimizer(context):
    db, choose = connect_probed(), context.choose
    while True:
        time.sleep(choose.uniform(0, 0.2))
        yield
        options = [*context.commit_options, f"target_rows={choose.choice([20, 1000])}"]
        context.journal.note("optimized", **maintain(db, "lance_optimize", context.uri, *options))
        with cleanup_lock(context, fcntl.LOCK_EX):
            yield
            options = [*context.commit_options, f"older_than={choose.choice(['0s', '1s'])}"]
            context.journal.note("cleaned", **maintain(db, "lance_cleanup", context.uri, *options))


def keep_for_lance(context, copy):
    """A backup changes no file in place, so links keep this state until the race has ended."""
    kept = context.directory / "copies" / str(next(context.values))
    shutil.copytree(copy, kept.with_suffix(".part"), copy_function=os.link)
    kept.with_suffix(".part").rename(kept.with_suffix(".lance"))


def check_no_mover_is_missing(copy):
    found = {name for (name,) in open_rows(copy).execute("SELECT value FROM t")}
    assert found == set(range(MOVING_ROWS)), f"a moved row is missing: {found}"


@stalling
def copier(context):
    """A backup is a read that begins with the call. One that was killed can still be read."""
    db, choose = connect_probed(), context.choose
    while True:
        time.sleep(choose.uniform(0, 0.2))
        copy = context.directory / "backups" / str(choose.randrange(3))
        if any(copy.glob("_versions/*.manifest")):
            keys = [key for (key,) in open_rows(copy).execute("SELECT id FROM t")]
            assert len(set(keys)) == len(keys)
            if not any(copy.glob("_backup/done-*")):
                keep_for_lance(context, copy)
        yield
        with context.journal.reading() as found:
            result = maintain(db, "lance_backup", context.uri, str(copy))
            found += open_rows(copy).execute("SELECT id, value FROM t")
        keep_for_lance(context, copy)
        for doctor in ["lance_check", "lance_verify"]:
            query = f"SELECT message FROM {doctor}(?) WHERE severity = 'error'"
            assert (problems := db.execute(query, [str(copy)]).fetchall()) == [], problems
        context.journal.note("copied", files=result["files"])
        if movers := getattr(context, "movers", None):
            copy = copy.with_name(f"{copy.name}-movers")
            if any(copy.glob("_versions/*.manifest")):
                check_no_mover_is_missing(copy)
            if any(copy.glob("_backup/version-earlier")):
                context.journal.note("read a stopped copy")
            maintain(db, "lance_backup", movers, str(copy))
            keep_for_lance(context, copy)
            check_no_mover_is_missing(copy)
            context.journal.note("copied movers")
