"""Virtual tables that were open before a column was added go on writing, and lose no value."""

import sqlite3

import lance
import pyarrow as pa
import pytest
from support.probe import connect_probed, store_requests
from support.upkeep import alter, base_rows, compact, create, merged_rows
from support.views import stored_rows
from support.writing import flush, insert, open_lance, open_memtable, open_unlocked, refused


@pytest.fixture(params=["true", "false"], ids=["mem_wal", "ordinary"])
def table(request, tmp_path):
    return create(tmp_path, "id INTEGER PRIMARY KEY, name TEXT", mem_wal=request.param)


def settled(table, db):
    flush(db, "all")
    compact(table)
    return base_rows(table)


def test_each_statement_goes_on_and_an_update_keeps_what_it_cannot_see(table):
    old = open_lance(table)
    insert(old, (1, "a"), (2, "b"))
    alter(table, "ADD note TEXT")
    lance.dataset(table).add_columns(pa.field("tags", pa.list_(pa.int64())))
    lance.dataset(table).insert(
        pa.table({"id": [3, 4, 5], "note": ["c", "d", "e"], "tags": [[3], [4], [5]]})
    )
    old.execute("UPDATE t SET name = 'set' WHERE id = 3")
    old.execute("UPDATE t SET id = 14 WHERE id = 4")
    old.execute("INSERT OR REPLACE INTO t VALUES (5, 'whole'), (6, 'f'), (7, 'g')")
    old.execute("DELETE FROM t WHERE id = 2")
    assert old.execute("SELECT * FROM t WHERE id = 3").fetchall() == [(3, "set")]
    assert settled(table, old) == [
        (1, "a", None, None),
        (3, "set", "c", [3]),
        (5, "whole", None, None),
        (6, "f", None, None),
        (7, "g", None, None),
        (14, None, "d", [4]),
    ]


def test_a_column_that_it_never_showed_may_go_again(table):
    old = open_lance(table)
    for id, change in enumerate(["ADD a TEXT", "RENAME a TO b", "ADD c INT", "DROP b", "DROP c"]):
        alter(table, change)
        insert(old, (id, change))
    assert [row[0] for row in settled(table, old)] == list(range(5))
    alter(table, "RENAME name TO label")
    with refused("schema changed"):
        insert(old, (9, "i"))


def test_a_memtable_goes_on_with_its_hidden_columns(tmp_path):
    old = open_memtable(create(tmp_path, "id INTEGER PRIMARY KEY, name TEXT"))
    insert(old, (1, "a"), (2, "b"))
    alter(tmp_path, "ADD note TEXT")
    old.execute("INSERT INTO t(id, name, _tombstone) VALUES (1, NULL, 1), (3, 'c', 0)")
    assert old.execute("SELECT name FROM t WHERE id = 3").fetchall() == [("c",)]
    flush(old)
    assert merged_rows(tmp_path) == [(2, "b", None), (3, "c", None)]
    assert stored_rows(tmp_path) == merged_rows(tmp_path)


@pytest.mark.parametrize("moment", ["before the commit", "at the append"])
def test_a_commit_outlives_a_new_column_and_its_flush_keeps_the_values(tmp_path, moment):
    table = create(tmp_path, "id INTEGER PRIMARY KEY, name TEXT")
    old = open_memtable(table, connect_probed())
    insert(old, (1, "a"), (2, "b"))
    turns = iter([moment])

    def add_and_fill(request=None):
        is_due = not request or (request.operation == "create" and "/wal/" in request.key)
        if is_due and next(turns, None):
            alter(table, "ADD note TEXT")
            insert(open_unlocked(table), (3, "c", "kept"))

    old.execute("BEGIN")
    old.execute("INSERT INTO t(id, name, _tombstone) VALUES (2, NULL, 1), (4, 'd', 0)")
    if moment == "before the commit":
        add_and_fill()
    with store_requests(add_and_fill):
        old.execute("COMMIT")
    insert(old, (5, "e"))
    assert settled(table, old) == [(1, "a", None), (3, "c", "kept"), (4, "d", None), (5, "e", None)]


def test_an_insert_without_mem_wal_outlives_a_new_column(tmp_path):
    old = open_lance(create(tmp_path, "id INTEGER PRIMARY KEY", mem_wal="false"))
    old.execute("BEGIN")
    old.execute("INSERT INTO t VALUES (1)")
    alter(tmp_path, "ADD note TEXT")
    old.execute("COMMIT")
    assert base_rows(tmp_path) == [(1, None)]


def test_a_transaction_that_read_the_table_can_be_run_again(table):
    old = open_lance(table)
    insert(old, (1, "a"))
    old.execute("BEGIN")
    old.execute("UPDATE t SET name = name || '!'")
    alter(table, "ADD note TEXT")
    with pytest.raises(sqlite3.OperationalError) as conflict:
        old.execute("COMMIT")
    assert conflict.value.sqlite_errorname == "SQLITE_BUSY_SNAPSHOT"
    old.execute("UPDATE t SET name = name || '!'")
    assert settled(table, old) == [(1, "a!", None)]
