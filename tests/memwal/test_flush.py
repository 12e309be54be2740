"""INSERT, COMMIT and lance_flush, judged by Lance and by the bytes in storage."""

import shutil

import lance
import pyarrow as pa
import pytest
from support.extension import FIXTURES, connect, records, rows
from support.oracle import (
    SIMPLE,
    UNSHARDED,
    create_table,
    key_field,
    lance_flush,
    lance_ids,
    lance_rows,
)
from support.shard_files import (
    has_dir_id,
    hint_path,
    manifest_path,
    manifest_versions,
    mem_wal_dir,
    read_manifest,
    wal_path,
)
from support.writing import flush, insert, insert_ids, open_lance, refused, snapshot

BATCHES = [[(902, "bb", 2), (903, None, 3)], [(902, "bbb", 22)]]
SIZES = ["in_memory_bytes", "physical_rows", "primary_key_bytes"]
BASE = [(1, "a", 1.0), (2, "b", 2.0), (3, "c", 3.0)]


@pytest.fixture(params=["fresh", "lance13_unwritten", "empty_wal"])
def unwritten(request, tmp_path):
    if request.param != "fresh":
        return request.getfixturevalue("reference_copy")(request.param)
    return create_table(tmp_path / "fresh.lance", base=BASE)


def sizes_in(table):
    memory = 156 if has_dir_id(table) else 148
    return {"in_memory_bytes": memory, "physical_rows": 3, "primary_key_bytes": 24}


def write_batches(table):
    db = open_lance(table)
    for batch in BATCHES:
        insert(db, *batch)
    return flush(db)


@pytest.mark.any_storage
def test_lance_reads_our_flush_and_flushes_on_top(unwritten):
    base = lance_rows(unwritten)
    [entry] = write_batches(unwritten)
    assert entry == {
        "shard_id": UNSHARDED,
        "generation": 1,
        "path": entry["path"],
        **sizes_in(unwritten),
    }
    stored = records(connect(), f"SELECT {', '.join(entry)} FROM lance_sstables(?)", unwritten)
    assert stored == [entry]
    assert len(base) == 3
    assert lance_rows(unwritten) == [*base, (902, "bbb", 22.0), (903, None, 3.0)]

    lance_flush(unwritten, [(903, "lance", 4.0)])
    assert lance_rows(unwritten) == [*base, (902, "bbb", 22.0), (903, "lance", 4.0)]
    assert [each.physical_rows for each in read_manifest(unwritten, UNSHARDED).sstables] == [3, 1]


@pytest.mark.parametrize("field", SIZES)
def test_the_stored_size_is_the_one_lance_records(tmp_path, table, field):
    theirs = create_table(tmp_path / "theirs.lance")
    lance_flush(theirs, *BATCHES)
    write_batches(table)
    for written in (theirs, table):
        [entry] = read_manifest(written, UNSHARDED).sstables
        assert entry.HasField(field)
        assert getattr(entry, field) == sizes_in(written)[field]


@pytest.mark.any_storage
def test_manifests_and_hint_are_what_lance_expects(table):
    write_batches(table)
    first = manifest_path(table, UNSHARDED, 1).read_bytes()
    ours = "80ea3001" + ("" if has_dir_id(table) else "98ea3000")
    assert first.hex() == "08011001300150015a120a10" + UNSHARDED.replace("-", "") + ours
    latest = read_manifest(table, UNSHARDED)
    assert (latest.version, latest.writer_epoch, latest.current_generation) == (2, 1, 2)
    assert (latest.replay_after_wal_entry_position, latest.wal_entry_position_last_seen) == (2, 2)
    assert hint_path(table, UNSHARDED).read_text() == '{"version":2}'
    assert not list(table.rglob(".tmp*"))


@pytest.mark.any_storage
def test_each_commit_is_one_arrow_stream_with_one_batch(table):
    db = open_lance(table)
    db.execute("BEGIN")
    insert_ids(db, 1)
    insert_ids(db, 2)
    assert not mem_wal_dir(table).exists()
    db.execute("COMMIT")
    [batch] = pa.ipc.open_stream(wal_path(table, UNSHARDED, 1).read_bytes())
    assert batch.schema.metadata[b"writer_epoch"] == b"1"
    assert batch.to_pydict() == {
        "id": [1, 2],
        "name": ["n1", "n2"],
        "score": [0.5, 1.0],
        "_tombstone": [False, False],
    }


@pytest.mark.any_storage
def test_an_empty_memtable_appends_nothing(table):
    db = open_lance(table)
    assert flush(db) == flush(db, "all") == []
    assert not mem_wal_dir(table).exists()
    insert_ids(db, 1)
    assert len(flush(db)) == 1
    before = snapshot(table)
    assert flush(db) == flush(open_lance(table), "all") == []
    assert snapshot(table) == before


@pytest.mark.parametrize("release", ["wal_lance8", "wal_lance10"])
def test_an_older_entry_stays_unmeasured(tmp_path, release):
    table = shutil.copytree(FIXTURES / f"{release}.lance", tmp_path / "old.lance")
    db = open_lance(table)
    insert_ids(db, 5000)
    flush(db)
    sizes = rows(connect(), f"SELECT {', '.join(SIZES)} FROM lance_sstables(?)", table)
    assert sizes[0] == (None, None, None)
    assert len(sizes) == 2 and all(sizes[1])
    assert not any(map(read_manifest(table, UNSHARDED).sstables[0].HasField, SIZES))


@pytest.mark.any_storage
def test_unknown_fields_are_carried_forward(table):
    lance_flush(table, [(1, "a", 1.0)])
    in_manifest, in_entry = b"\xa2\x06\x05outer", b"\xaa\x06\x05inner"
    manifest = read_manifest(table, UNSHARDED)
    manifest.MergeFromString(in_manifest)
    manifest.sstables[0].MergeFromString(in_entry)
    manifest.shard_field_entries.add(field_id="bucket", value=b"\0\0\0\0")
    manifest_path(table, UNSHARDED, manifest.version).write_bytes(manifest.SerializeToString())
    write_batches(table)
    latest = read_manifest(table, UNSHARDED)
    assert latest.sstables[0].SerializeToString() == manifest.sstables[0].SerializeToString()
    assert latest.shard_field_entries == manifest.shard_field_entries
    assert in_manifest in latest.SerializeToString()


@pytest.mark.any_storage
def test_closing_does_not_flush_and_a_successor_replays(table):
    db = open_lance(table)
    insert_ids(db, 1)
    db.close()
    assert manifest_versions(table, UNSHARDED) == [1]
    db = open_lance(table)
    insert_ids(db, 2)
    assert [entry["physical_rows"] for entry in flush(db)] == [2]
    assert lance_ids(table) == [1, 2]


def test_tombstones_hide_base_flushed_and_unflushed_rows(tmp_path):
    schema = SIMPLE.set(1, SIMPLE.field(1).with_nullable(False))
    table = create_table(tmp_path / "t.lance", schema, BASE)
    db = open_lance(table)
    insert_ids(db, 10, 11)
    flush(db)
    insert_ids(db, 20, 21)
    db.execute("INSERT INTO t(id, _tombstone) VALUES (1, 1), (10, 'true'), (20, 1), (21, 1)")
    insert(db, (21, "back", None))
    unflushed = "SELECT *, _shard_id, _tombstone FROM t WHERE _source = 'wal'"
    assert rows(db, unflushed) == [(21, "back", None, UNSHARDED, 0)]
    with refused("NOT NULL constraint failed: t.name"):
        db.execute("INSERT INTO t(id) VALUES (5)")
    flush(db)
    assert lance_ids(table) == [2, 3, 11, 21]


@pytest.mark.any_storage
def test_insert_replaces_the_whole_row(table):
    db = open_lance(table)
    insert_ids(db, 1)
    db.execute("INSERT OR REPLACE INTO t(id, score) VALUES (1, 9)")
    assert rows(open_lance(table), "SELECT * FROM t") == [(1, None, 9.0)]


def test_a_composite_key(tmp_path):
    schema = pa.schema(
        [("v", pa.int8()), key_field("b", pa.string(), 2), key_field("a", pa.int32(), 1)]
    )
    table = create_table(tmp_path / "t.lance", schema, [(0, "x", 1), (1, "y", 1)])
    db = open_lance(table)
    insert(db, (2, "x", 1), (3, "x", 2), (4, "x", 2), (5, "z", 1))
    db.execute("INSERT INTO t(a, b, _tombstone) VALUES (1, 'y', 1)")
    assert sorted(rows(db, "SELECT v FROM t")) == [(2,), (4,), (5,)]
    flush(db)
    assert lance_rows(table) == [(2, "x", 1), (4, "x", 2), (5, "z", 1)]


def test_without_a_key_every_row_stays(tmp_path):
    table = create_table(tmp_path / "t.lance", pa.schema([("id", pa.int64())]))
    db = open_lance(table)
    insert(db, (1,), (1,), (None,))
    with refused("no primary key"):
        db.execute("INSERT INTO t(id, _tombstone) VALUES (1, 1)")
    assert rows(db, "SELECT id FROM t") == [(1,), (1,), (None,)]
    theirs = shutil.copytree(table, tmp_path / "theirs.lance")
    [entry] = flush(db)
    lance_flush(theirs)
    [expected] = read_manifest(theirs, UNSHARDED).sstables
    assert entry["in_memory_bytes"] == expected.in_memory_bytes
    assert entry["primary_key_bytes"] is None
    assert not read_manifest(table, UNSHARDED).sstables[0].HasField("primary_key_bytes")
    sstable = lance.dataset(mem_wal_dir(table) / UNSHARDED / entry["path"])
    assert sstable.to_table()["id"].to_pylist() == [1, 1, None]


def test_flush_finds_its_table_by_name(table):
    db = open_lance(table, name='temp."my.table"')
    db.execute("CREATE TABLE plain(x)")
    for name in ("my.table", "temp.my.table", "MY.TABLE"):
        insert_ids(db, 1, name='"my.table"')
        assert len(flush(db, name=name)) == 1
    for name in ("plain", "missing", 'x"; DROP TABLE plain; --'):
        with refused("no lance_memtable table named"):
            flush(db, name=name)
    with refused("shard id or 'all', not 'every'"):
        flush(db, "every", name="my.table")
    with refused("has no shard 00000000-"):
        flush(db, "00000000-0000-0000-0000-000000000000", name="my.table")
