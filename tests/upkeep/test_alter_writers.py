"""Virtual tables that were open before a column was added go on writing, and lose no value."""

import lance
import pyarrow as pa
import pytest
from support.upkeep import alter, base_rows, compact, create, merged_rows
from support.views import stored_rows
from support.writing import flush, insert, open_lance, open_memtable, refused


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
