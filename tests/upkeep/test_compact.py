"""After lance_compact, a plain Lance reader sees the rows that the merge showed before."""

import datetime
import random

import lance
import lancedb
import pyarrow as pa
import pytest
from support import manifests
from support.arrow_data import ALL_TYPES, random_batch
from support.extension import connect, rows
from support.flushing import newest_sstable, our_sstable
from support.oracle import (
    SIMPLE,
    UNSHARDED,
    create_table,
    key_field,
    lance_flush,
    lance_writer,
    to_table,
)
from support.releases import RELEASES, in_release
from support.rte import with_rte
from support.samples import comparable
from support.shard_files import commit_change, mem_wal_dir, read_manifest
from support.storage.paths import file_names, remove_tree
from support.upkeep import (
    base_rows,
    compact,
    create,
    flushed,
    in_order,
    marks,
    merged_rows,
    merged_table,
    new_row,
    problems,
    with_backlog,
    with_fragments,
)
from support.views import stored_rows
from support.writing import flush, insert, open_memtable, refused, simple_row


def fragments(table):
    return [fragment.metadata for fragment in lance.dataset(str(table)).get_fragments()]


@pytest.mark.any_storage
@pytest.mark.parametrize("storage", ["2.0", "2.1", "2.2"])
def test_one_commit_applies_rows_tombstones_and_marks(place, storage):
    table = place / "t.lance"
    expected = with_backlog(table, storage=storage)
    assert merged_rows(table) == expected
    shard_files = file_names(mem_wal_dir(table))
    done = compact(table)
    assert done == {"version": 5, "sstables": 2, "rows_written": 3, "rows_removed": 4, "passes": 1}
    assert base_rows(table) == merged_rows(table) == expected
    assert base_rows(table, version=4) == [simple_row(id) for id in range(22)]
    assert marks(table) == {UNSHARDED: 2} and problems(table) == []
    assert [fragment.id for fragment in fragments(table)] == [0, 1, 3]
    [file] = fragments(table)[-1].files
    assert f"{file.file_major_version}.{file.file_minor_version}" == storage
    left = file_names(mem_wal_dir(table))
    assert [name for name in left if not name.endswith("/_compacted")] == shard_files
    assert compact(table) == dict.fromkeys(done, 0) | {"version": 5}


def carry_on_with_lance(uri):
    seen = [base_rows(uri), base_rows(uri, version=4)]
    dataset = lance.dataset(uri)
    dataset.create_scalar_index("name", "BTREE")
    dataset.delete("id = 3")
    dataset.optimize.compact_files()
    dataset.optimize.optimize_indices()
    dataset.cleanup_old_versions(datetime.timedelta(0), delete_unverified=True)
    lance_flush(uri, [new_row(4, "lance")])
    return [*seen, base_rows(uri), base_rows(uri, filter="name = 'new'")]


@pytest.mark.newest_lance
@pytest.mark.parametrize("release", RELEASES)
def test_lance_carries_on_from_our_version(tmp_path, release):
    table = tmp_path / "t.lance"
    expected = in_release(release, with_backlog, str(table))
    compact(table)
    later = [row for row in expected if row[0] != 3]
    assert in_release(release, carry_on_with_lance, str(table)) == [
        expected,
        [simple_row(id) for id in range(22)],
        later,
        [new_row(1), new_row(20), new_row(30)],
    ]
    assert compact(table)["sstables"] == 1
    assert base_rows(table) == [new_row(4, "lance") if row[0] == 4 else row for row in later]


def test_a_writer_goes_on_and_compacted_sstables_stay_out(tmp_path):
    table = create(tmp_path / "t.lance")
    db = open_memtable(table)
    insert(db, new_row(1), new_row(2))
    flush(db)
    insert(db, new_row(3))
    compact(table)
    lance.dataset(table).delete("id = 1")
    flush(db)
    assert compact(table)["sstables"] == 1
    assert base_rows(table) == [new_row(2), new_row(3)]
    assert read_manifest(table, UNSHARDED).writer_epoch == 1
    merged = with_rte(lancedb.connect(tmp_path).open_table("t").search()).to_arrow()
    assert sorted(merged["id"].to_pylist()) == [2, 3]


@pytest.mark.parametrize("deleted", [3, 6000], ids=["arrow", "bitmap"])
def test_old_deletions_stay_and_every_duplicate_in_the_base_goes(tmp_path, deleted):
    table = with_fragments(tmp_path / "t.lance", range(7000), [6500, 6500, 6501, 7000])
    lance.dataset(table).delete(f"id < {deleted}")
    flushed(table, new_row(0), new_row(6500), deleted=[6501])
    assert compact(table)["rows_removed"] == 5
    kept = [simple_row(id) for id in range(deleted, 7001) if id not in (6500, 6501)]
    assert base_rows(table) == in_order([*kept, new_row(0), new_row(6500)])


def test_a_fragment_id_is_never_used_again(tmp_path):
    table = with_fragments(tmp_path / "t.lance", [1], [2])
    flushed(table, deleted=[1, 2])
    assert compact(table)["rows_written"] == 0
    assert fragments(table) == [] and base_rows(table) == []
    flushed(table, new_row(1))
    compact(table)
    lance.dataset(table).insert(to_table(SIMPLE, [new_row(2)]))
    assert [fragment.id for fragment in fragments(table)] == [2, 3]


def test_tombstones_that_match_nothing_only_raise_the_mark(table):
    flushed(table, deleted=[1])
    stale = lance.dataset(table)
    assert compact(table)["version"] == 3 and marks(table) == {UNSHARDED: 1}
    stale.insert(to_table(SIMPLE, [new_row(2)]))
    assert base_rows(table) == [new_row(2)] and marks(table) == {UNSHARDED: 1}


@pytest.mark.parametrize(
    ("columns", "keys"),
    [
        ("a TEXT PRIMARY KEY", [("",), ("a",), ("a\0",), ("é" * 300,)]),
        ("a BLOB PRIMARY KEY", [(b"",), (b"\0",), (b"\0\0",), (b"\xff",)]),
        ("a int8 PRIMARY KEY", [(-128,), (-1,), (0,), (127,)]),
        (
            "a TEXT, b TEXT, PRIMARY KEY (b, a)",
            [("ab", "c"), ("a", "bc"), ("c", "ab"), ("", "abc")],
        ),
        ("a BOOLEAN, b uint16, PRIMARY KEY (a, b)", [(0, 1), (1, 0), (0, 0), (1, 1)]),
    ],
)
def test_kinds_of_key(tmp_path, columns, keys):
    table = create(tmp_path / "t.lance", f"n INTEGER, {columns}")
    flushed(table, *[(n, *key) for n, key in enumerate(keys)])
    compact(table)
    flushed(table, (10, *keys[0]), (12, *keys[2]))
    assert compact(table)["rows_removed"] == 2
    assert base_rows(table) == [(1, *keys[1]), (3, *keys[3]), (10, *keys[0]), (12, *keys[2])]


def test_a_keyless_table_gains_every_row_in_order(tmp_path):
    table = create(tmp_path / "t.lance", "n INTEGER")
    for values in ([3, 3], [1], [3, 2]):
        flushed(table, *[(n,) for n in values])
    stale = lance.dataset(table)
    assert compact(table)["rows_written"] == 5
    stale.insert(pa.table({"n": [0]}))
    assert lance.dataset(table).to_table()["n"].to_pylist() == [3, 3, 1, 3, 2, 0]
    assert marks(table) == {UNSHARDED: 3}


@pytest.mark.parametrize("storage", ["2.0", "2.1", "2.2"])
def test_every_type_that_we_write(tmp_path, storage):
    types = [type for type in ALL_TYPES if storage != "2.0" or "struct" not in str(type)]
    schema = pa.schema([key_field("id", pa.int64()), *[(f"c{n}", t) for n, t in enumerate(types)]])
    table = create_table(tmp_path / "t.lance", schema, storage=storage)
    chance = random.Random(storage)
    for _ in range(3):
        ids = pa.array([chance.randrange(60) for _ in range(40)])
        our_sstable(table, [random_batch(chance, schema, 40).set_column(0, schema[0], ids)])
    expected = comparable(merged_table(table))
    compact(table)
    assert comparable(lance.dataset(table).to_table()) == expected and len(expected) > 40


def test_format_2_0_cannot_take_a_null_struct(tmp_path):
    schema = pa.schema([key_field("id", pa.int64()), ("s", pa.struct([("n", pa.int64())]))])
    table = create_table(tmp_path / "t.lance", schema, storage="2.0")
    flushed(table, (1, None), (2, '{"n":2}'), deleted=[3])
    with refused('column "s": storage version 2.0 cannot hold a NULL', untouched=table):
        compact(table)
    flushed(table, (1, '{"n":null}'))
    compact(table)
    assert base_rows(table) == [(1, {"n": None}), (2, {"n": 2})]


def test_sstables_that_lance_wrote_with_or_without_a_key_index(tmp_path):
    table = create_table(tmp_path / "t.lance", base=map(simple_row, range(4)))
    with lance_writer(table) as writer:
        writer.put(to_table(SIMPLE, [new_row(0, "older"), new_row(1), new_row(0), new_row(5)]))
        writer.delete(pa.table({"id": [1, 2]}, pa.schema([SIMPLE[0]])))
    remove_tree(newest_sstable(table) / "_pk_index")
    lance_flush(table, [new_row(2, "back")])
    compact(table)
    assert base_rows(table) == [new_row(0), new_row(2, "back"), simple_row(3), new_row(5)]


@pytest.mark.parametrize("stable", [False, True])
def test_repeats_from_before_the_key_stay_as_select_shows_them(tmp_path, stable):
    table = tmp_path / "t.lance"
    keyless = SIMPLE.set(0, SIMPLE.field(0).remove_metadata())
    base = [simple_row(0), simple_row(1), new_row(1), simple_row(2), new_row(2)]
    lance.write_dataset(to_table(keyless, base), table, enable_stable_row_ids=stable)
    lance.dataset(table).initialize_mem_wal(unsharded=True)
    flushed(table, new_row(0, "older"), new_row(3), new_row(0), new_row(3, "again"))
    lancedb.connect(tmp_path).open_table("t").set_unenforced_primary_key("id")
    flushed(table, new_row(2, "one"), new_row(3, "one"))
    twice = [new_row(0, "older"), new_row(0), simple_row(1), new_row(1)]
    expected = in_order([*twice, new_row(2, "one"), new_row(3, "one")])
    assert in_order(stored_rows(table)) == expected
    assert compact(table)["rows_written"] == 4
    assert in_order(stored_rows(table)) == base_rows(table) == expected
    ids = lance.dataset(table).to_table(with_row_id=True)["_rowid"].to_pylist()
    assert len(set(ids)) == len(expected)


def test_columns_follow_their_ids_and_a_new_one_is_not_the_tombstone(tmp_path):
    table = create(tmp_path / "t.lance", "id INT PRIMARY KEY, gone TEXT, old TEXT")
    flushed(table, (1, "x", "kept"), (2, "x", "x"), deleted=[2])
    dataset = lance.dataset(table)
    dataset.add_columns(pa.field("flag", pa.bool_()))
    dataset.alter_columns({"path": "old", "name": "renamed"})
    dataset.drop_columns(["gone"])
    assert rows(connect(), "SELECT field_id FROM lance_schema(?) WHERE name = 'flag'", table) == [
        (3,)
    ]
    flushed(table, (3, "later", True))
    compact(table)
    assert base_rows(table) == [(1, "kept", None), (3, "later", True)]


def test_a_not_null_column_that_was_added_after_the_flush_is_refused_by_name(tmp_path):
    table = create_table(tmp_path / "t.lance", base=[simple_row(1)])
    flushed(table, new_row(2))
    with manifests.edit_manifest(table) as manifest:
        manifest.indices, mem_wal = [], manifest.indices
    lance.dataset(table).add_columns({"n": "7"})
    with manifests.edit_manifest(table) as manifest:
        manifest.indices = mem_wal
    with refused("'n' is NOT NULL, but pending rows have no value", untouched=table):
        compact(table)
    lance.dataset(table).alter_columns({"path": "n", "nullable": True})
    compact(table)
    assert base_rows(table) == [(*simple_row(1), 7), (*new_row(2), None)]


def test_tombstones_leave_no_null_in_a_not_null_column(tmp_path):
    table = create(tmp_path / "t.lance", "id INTEGER PRIMARY KEY, name TEXT NOT NULL")
    for id in (1, 2):
        flushed(table, (id, "kept"), (3, "gone"), deleted=[3])
        compact(table)
    lance.dataset(table).optimize.compact_files()
    assert base_rows(table) == [(1, "kept"), (2, "kept")]


def change_entries(table, change):
    entries = list(read_manifest(table, UNSHARDED).sstables)
    for entry in entries:
        change(entry)
    commit_change(table, UNSHARDED, sstables=entries)


@pytest.mark.parametrize("measured", [True, False])
def test_passes_fit_max_bytes(table, measured):
    chance, model = random.Random(1), {}
    for _ in range(6):
        batch = [new_row(id, chance.randbytes(500).hex()) for id in chance.sample(range(300), 100)]
        doomed = chance.sample(range(300), 5)
        flushed(table, *batch, deleted=doomed)
        model = {
            id: row for id, row in (model | {r[0]: r for r in batch}).items() if id not in doomed
        }
    if not measured:
        sizes = ["in_memory_bytes", "physical_rows", "primary_key_bytes"]
        change_entries(table, lambda entry: [entry.ClearField(size) for size in sizes])
    done = compact(table, max_bytes="250kB" if measured else "100kB")
    assert done["sstables"] == 6 and done["passes"] in ([3] if measured else [6])
    assert done["version"] == 2 + done["passes"]
    assert done["rows_written"] - done["rows_removed"] == len(model)
    assert base_rows(table) == in_order(model.values())


def test_files_are_bounded_even_within_one_large_sstable(table):
    db = open_memtable(table)
    db.execute(
        """WITH RECURSIVE n(id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM n LIMIT 40000)
        INSERT INTO t SELECT id, hex(randomblob(150)), id FROM n"""
    )
    flush(db)
    expected = merged_table(table).sort_by("id")
    assert compact(table, max_bytes=1)["passes"] == 1
    assert len(fragments(table)) > 2
    assert lance.dataset(table).to_table().sort_by("id").to_pydict() == expected.to_pydict()


@pytest.mark.parametrize("pattern", ["data/*", "_versions/*.manifest"])
def test_an_sstable_that_lacks_a_file_is_an_error_and_no_mark_passes_it(table, pattern):
    for id in range(3):
        flushed(table, new_row(id))
        if id == 1:
            [lost] = newest_sstable(table).glob(pattern)
    lost.unlink()
    with refused(f"1 SSTables were compacted, up to version 3, but then.*{lost.name}"):
        compact(table, max_bytes=1)
    assert base_rows(table) == [new_row(0)] and marks(table) == {UNSHARDED: 1}
