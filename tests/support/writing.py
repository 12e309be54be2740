"""Short ways to write rows and to see what that left in storage."""

import json
import sqlite3
from contextlib import contextmanager
from functools import partial

import pytest

from support.extension import connect, quote, rows, scalar
from support.probe import connect_probed, pretending_remote


def open_rows(module, uri, db=None, name="t", **options):
    """A connection, new unless given, in which `name` is a virtual table of the module."""
    db = db or connect()
    arguments = [quote(uri), *(f"{key}={quote(value)}" for key, value in options.items())]
    db.execute(f"CREATE VIRTUAL TABLE {name} USING {module}({', '.join(arguments)})")
    return db


open_lance = partial(open_rows, "lance")
open_memtable = partial(open_rows, "lance_memtable")


def open_unlocked(uri, module="lance", **options):
    """A writer that neither takes the table's lock nor waits for it, as on an object store."""
    with pretending_remote():
        return open_rows(module, uri, connect_probed(), **options)


def insert(db, *tuples, name="t"):
    """One upsert, so one batch in autocommit mode."""
    row = "(" + ",".join("?" * len(tuples[0])) + ")"
    values = [value for each in tuples for value in each]
    db.execute(f"INSERT OR REPLACE INTO {name} VALUES {','.join([row] * len(tuples))}", values)


def insert_ids(db, *ids, name="t"):
    insert(db, *map(simple_row, ids), name=name)


def simple_row(id):
    return (id, f"n{id}", id / 2)


def flush(db, *takeover, name="t"):
    sql = "SELECT lance_flush(?, ?)" if takeover else "SELECT lance_flush(?)"
    return json.loads(scalar(db, sql, name, *takeover))


def unflushed_ids(db, name="t"):
    is_whole = rows(db, "SELECT 1 FROM pragma_table_xinfo(?) WHERE name = '_source'", name)
    where = "WHERE _source = 'wal'" if is_whole else ""
    return sorted(id for (id,) in rows(db, f"SELECT id FROM {name} {where}"))


def snapshot(directory):
    """Every name below it, and the bytes of the files."""
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@contextmanager
def unaware_of_others(table, shard):
    """Hides the other shards, so that a key can be written to a second one, as pylance would."""
    others = [path for path in table.glob("*_mem_wal/*") if path.name != shard]
    for path in others:
        path.rename(table.parent / path.name)
    yield
    for path in others:
        (table.parent / path.name).rename(path)


@contextmanager
def refused(pattern, untouched=None):
    """Expects an SQL error, and that nothing below `untouched` changes."""
    before = untouched and snapshot(untouched)
    with pytest.raises(sqlite3.DatabaseError, match=pattern):
        yield
    assert (untouched and snapshot(untouched)) == before
