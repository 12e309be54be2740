"""Lance gives a dropped column's id to the next new one, which never gets its pending values."""

import os
import shutil
import time
from datetime import timedelta

import lance
import pyarrow as pa
import pytest
from support.extension import connect, quote, rows
from support.oracle import create_table, key_field, lance_flush, lance_writer, to_table
from support.probe import connect_probed, store_requests
from support.upkeep import base_rows, compact, problems
from support.writing import flush, insert, open_memtable, refused

KEY = key_field("id", pa.int64())
SCHEMA = pa.schema([KEY, ("secret", pa.string())])
NEW_COLUMNS = [
    pa.field("note", pa.string()),
    pa.field("secret", pa.string()),
    pa.field("note", pa.int32()),
]


@pytest.fixture
def table(tmp_path):
    return create_table(tmp_path / "t.lance", SCHEMA)


def in_our_wal(table):
    insert(open_memtable(table), (1, "hunter2"))


def in_our_sstable(table):
    in_our_wal(table)
    flush(open_memtable(table), "all")


def in_lances_wal(table):
    with lance_writer(table) as writer:
        writer.put(to_table(SCHEMA, [(1, "hunter2")]))
        killed = shutil.copytree(table, table.with_name("killed"))
    shutil.rmtree(table)
    killed.rename(table)
    time.sleep(0.02)  # the time of a file is no finer


def in_lances_sstable(table):
    lance_flush(table, [(1, "hunter2")])


WRITERS = [in_our_wal, in_our_sstable, in_lances_wal, in_lances_sstable]


def replace(table, new, *dropped):
    lance.dataset(table).drop_columns(list(dropped or ["secret"]))
    lance.dataset(table).add_columns(new)


def rename(table, old, new):
    lance.dataset(table).alter_columns({"path": old, "name": new})


def clean_up(table):
    lance.dataset(table).update_config({"one": "more"})
    lance.dataset(table).cleanup_old_versions(older_than=timedelta(0))


def merged(table, where="", db=None):
    db = db or connect()
    db.execute(f"CREATE VIRTUAL TABLE t USING lance({quote(table)})")
    return rows(db, f"SELECT * FROM t {where} ORDER BY id")


def assert_rows_all_the_way(table, expected):
    assert merged(table) == expected and merged(table, "WHERE id = 1") == expected[:1]
    flush(open_memtable(table), "all")
    assert merged(table) == expected
    compact(table)
    assert base_rows(table) == expected


@pytest.mark.parametrize("new", NEW_COLUMNS, ids=str)
@pytest.mark.parametrize("write", WRITERS)
def test_the_new_column_is_null(table, write, new):
    write(table)
    replace(table, new)
    assert lance.dataset(table).lance_schema.field(new.name).id() == 1
    assert problems(table) == []
    assert_rows_all_the_way(table, [(1, None)])


@pytest.mark.parametrize("write", WRITERS)
def test_renames_are_followed(table, write):
    write(table)
    rename(table, "secret", "other")
    lance.dataset(table).add_columns(pa.field("secret", pa.string()))
    rename(table, "other", "note")
    assert_rows_all_the_way(table, [(1, "hunter2", None)])


def test_a_writer_that_stays_open_keeps_each_value_in_its_own_column(table):
    insert(db := open_memtable(table), (1, "hunter2"))
    replace(table, SCHEMA[1])
    insert(db, (2, "public"))
    assert rows(db, "SELECT * FROM t ORDER BY id") == [(1, None), (2, "public")]
    flush(db)
    assert_rows_all_the_way(table, [(1, None), (2, "public")])


def test_a_writer_of_lance_that_still_has_the_old_schema(tmp_path):
    schema = SCHEMA.append(pa.field("last", pa.int64()))
    table = create_table(tmp_path / "t.lance", schema)
    with lance_writer(table) as writer:
        replace(table, pa.schema([NEW_COLUMNS[0], schema[2]]), "secret", "last")
        writer.put(to_table(schema, [(1, "hunter2", 7)]))
        assert merged(table) == [(1, None, None)]
    assert_rows_all_the_way(table, [(1, None, None)])


def test_rows_that_lance_flushes_after_the_replacement_are_refused(table):
    with lance_writer(table) as writer:
        writer.put(to_table(SCHEMA, [(1, "hunter2")]))
        time.sleep(0.02)
        replace(table, SCHEMA[1])
    for read in (merged, compact):
        with refused('written before column "secret" was added'):
            read(table)
    lance.dataset(table).drop_columns(["secret"])
    assert_rows_all_the_way(table, [(1,)])


def test_a_writer_of_lance_that_opens_after_the_replacement_keeps_its_values(table):
    lance_flush(table, [(1, "hunter2")])
    replace(table, SCHEMA[1])
    lance_flush(table, [(2, "public")])
    assert_rows_all_the_way(table, [(1, None), (2, "public")])


def test_a_copy_whose_data_files_seem_older_than_the_wal(table):
    in_our_wal(table)
    replace(table, SCHEMA[1])
    lance.write_dataset(to_table(SCHEMA, [(2, "public")]), table, mode="append")
    for path in table.glob("*_mem_wal/*/wal/*"):
        os.utime(path, (time.time() + 1,) * 2)
    assert_rows_all_the_way(table, [(1, None), (2, "public")])


def test_entries_without_field_ids_as_lance_12_writes_them(tmp_path):
    table = create_table(tmp_path / "t.lance", SCHEMA, base=[(2, "base")])
    in_lances_wal(table)
    for path in table.glob("*_mem_wal/*/wal/*.arrow"):
        entry = pa.ipc.open_stream(path.read_bytes()).read_all()
        schema = pa.schema([f.remove_metadata() for f in entry.schema], entry.schema.metadata)
        with pa.ipc.new_stream(str(path), schema) as stream:
            stream.write_table(pa.table(entry.columns, schema=schema))
    assert merged(table) == [(1, "hunter2"), (2, "base")]
    time.sleep(0.02)
    replace(table, SCHEMA[1])
    assert_rows_all_the_way(table, [(1, None), (2, None)])


@pytest.mark.parametrize("flushed", [False, True])
def test_nested_columns(tmp_path, flushed):
    old, new = (pa.struct([("a", pa.string()), (name, pa.string())]) for name in "bc")
    table = create_table(tmp_path / "t.lance", pa.schema([KEY, ("secret", old)]))
    insert(db := open_memtable(table), (1, '{"a": "hunter2", "b": "hunter3"}'))
    if flushed:
        flush(db)
    replace(table, pa.field("note", new))
    assert_rows_all_the_way(table, [(1, None)])


def test_an_sstable_that_is_compacted_by_copying_its_file(tmp_path):
    schema = SCHEMA.insert(1, pa.field("kind", pa.dictionary(pa.int8(), pa.string())))
    table = create_table(tmp_path / "t.lance", schema)
    lance_flush(table, [(1, "a", "hunter2")])
    replace(table, NEW_COLUMNS[0])
    compact(table)
    assert base_rows(table) == [(1, "a", None)]


@pytest.mark.parametrize("write", [in_our_wal, in_our_sstable])
def test_a_restore_brings_back_the_dropped_column_alone(table, write):
    write(table)
    replace(table, NEW_COLUMNS[0])
    insert(open_memtable(table), (2, "a note"))
    lance.dataset(table, version=2).restore()
    assert_rows_all_the_way(table, [(1, "hunter2"), (2, None)])


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("seconds", [0, 2**32], ids=["long ago", "in the future"])
def test_the_times_of_files_neither_show_nor_hide_a_value(table, write, seconds):
    write(table)
    replace(table, NEW_COLUMNS[0])
    lance.dataset(table).add_columns(pa.field("later", pa.string()))
    with lance_writer(table, "00000000-0000-4000-8000-000000000001") as writer:
        writer.put(to_table(lance.dataset(table).schema, [(2, "a note", "new")]))
        for path in table.rglob("*"):
            os.utime(path, (seconds, seconds))
        assert merged(table) == [(1, None, None), (2, "a note", "new")]


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("is_new", [False, True])
def test_without_the_history_we_refuse_until_the_advice_is_followed(table, write, is_new):
    write(table)
    replace(table, NEW_COLUMNS[0]) if is_new else rename(table, "secret", "note")
    clean_up(table)
    with refused('"note" has the field id of "secret"'):
        merged(table)
    with refused('"note" has the field id of "secret"', untouched=table):
        flush(open_memtable(table), "all") if write in (in_our_wal, in_lances_wal) else compact(
            table
        )
    if is_new:
        lance.dataset(table).drop_columns(["note"])
    else:
        rename(table, "note", "secret")
    assert_rows_all_the_way(table, [(1,) if is_new else (1, "hunter2")])


@pytest.mark.parametrize("write", WRITERS)
def test_a_cleanup_alone_changes_nothing(table, write):
    write(table)
    clean_up(table)
    assert_rows_all_the_way(table, [(1, "hunter2")])


def test_an_older_data_file_saves_reading_the_history(tmp_path):
    table = create_table(tmp_path / "t.lance", SCHEMA, base=[(0, "base")])
    time.sleep(0.02)
    in_our_wal(table)
    for number in range(5):
        lance.dataset(table).update_config({"number": str(number)})
    manifests = set()

    def note(request):
        if request.operation == "read" and request.key.endswith(".manifest"):
            manifests.add(request.key)

    with store_requests(note):
        assert merged(table, db=connect_probed()) == [(0, "base"), (1, "hunter2")]
    assert len(manifests) == 2, "the latest, and the one that the entry names"
