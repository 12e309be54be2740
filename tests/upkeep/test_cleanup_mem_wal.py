"""A cleanup keeps the versions that say what a MemWAL's rows mean."""

import time

import pyarrow as pa
import pytest
from support.cleaning import cleanup, names, opened, versions
from support.oracle import create_table, key_field, lance_flush, lance_writer, to_table
from support.upkeep import compact, create, flushed, problems
from support.vacuuming import listed_generations, vacuum
from support.views import compact_with_lance, stored_rows
from support.writing import flush, insert, open_memtable, simple_row

SCHEMA = pa.schema([key_field("id", pa.int64()), ("secret", pa.string())])


def commit(table):
    time.sleep(0.02)
    opened(table).update_config({"at": str(time.time())})
    time.sleep(0.02)


def rename(table):
    opened(table).alter_columns({"path": "secret", "name": "other"})


def replace(table):
    opened(table).drop_columns(["secret"])
    opened(table).add_columns(pa.field("secret", pa.string()))


def test_it_leaves_the_shards_alone(tmp_path):
    table = create(tmp_path / "t.lance")
    for id in (1, 2):
        flushed(table, simple_row(id))
        compact(table)
    time.sleep(0.02)
    flushed(table, simple_row(3))
    insert(open_memtable(table), simple_row(4))
    shards = names(table / "_mem_wal")
    assert cleanup(table)["versions"] and len(versions(table)) == 1
    assert names(table / "_mem_wal") == shards
    assert vacuum(table)["sstables"] == 2
    assert stored_rows(table, "id") == [(1,), (2,), (3,), (4,)] and problems(table) == []


@pytest.mark.parametrize("is_flushed", [False, True])
@pytest.mark.parametrize("cleans_first", [False, True])
@pytest.mark.parametrize(("change", "value"), [(rename, "hunter2"), (replace, None)])
def test_pending_rows_keep_the_history_of_their_columns(
    tmp_path, change, value, cleans_first, is_flushed
):
    table = create_table(tmp_path / "t.lance", SCHEMA)
    commit(table)
    written_in, db = opened(table).version, open_memtable(table)
    insert(db, (1, "hunter2"))
    if is_flushed:
        flush(db)
    commit(table)
    if cleans_first:
        cleanup(table)
    change(table)
    commit(table)
    assert "mem_wal" in cleanup(table)["kept"] and versions(table)[0] == written_in
    assert stored_rows(table, "*") == [(1, value)]
    flush(open_memtable(table), "all")
    compact(table)
    cleanup(table)
    assert len(versions(table)) == 1 and stored_rows(table, "*") == [(1, value)]


def test_a_writer_of_lance_with_an_old_schema(tmp_path):
    table = create_table(tmp_path / "t.lance", SCHEMA)
    with lance_writer(table) as writer:
        rename(table)
        commit(table)
        writer.put(to_table(SCHEMA, [(1, "hunter2")]))
        cleanup(table)
        assert stored_rows(table, "*") == [(1, "hunter2")]
    cleanup(table)
    assert stored_rows(table, "*") == [(1, "hunter2")]


def test_the_vacuum_still_knows_what_lance_compacted(tmp_path):
    table = create_table(tmp_path / "t.lance")
    lance_flush(table, [simple_row(1)])
    compact_with_lance(table)
    cleanup(table)
    assert len(versions(table)) == 1
    assert vacuum(table)["sstables"] == 1 and listed_generations(table) == []


def test_the_first_version_of_a_clone_with_marks_stays(tmp_path):
    table, clone = create_table(tmp_path / "t.lance"), tmp_path / "clone.lance"
    flushed(table, simple_row(1))
    first = compact(table)["version"]
    opened(table).shallow_clone(str(clone), first)
    commit(clone)
    commit(clone)
    assert cleanup(clone)["kept"] == {"mem_wal": 1} and versions(clone) == [first, first + 2]
    lance_flush(clone, [simple_row(2)])
    opened(clone).create_scalar_index("id", "BTREE")
    assert cleanup(clone)["versions"] == 0
    assert [code for code, _ in problems(clone)] == ["sstable_hidden"]


@pytest.mark.newest_lance
def test_rows_in_a_directory_that_the_table_gave_up(tmp_path):
    table = create_table(tmp_path / "t.lance")
    flushed(table, simple_row(1))
    (table / "_mem_wal").mkdir()
    for shard in table.glob("_?*_mem_wal/*"):
        shard.rename(table / "_mem_wal" / shard.name)
    assert "move it out" in cleanup(table)["passed_over"]
