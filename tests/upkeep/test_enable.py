"""lance_enable_mem_wal gives an existing table a MemWAL, and a key if it lacks one."""

from contextlib import suppress

import lance
import lancedb
import pyarrow as pa
import pytest
from support.extension import connect, rows
from support.oracle import SIMPLE, UNSHARDED, lance_flush, to_table
from support.releases import OLDEST, RELEASES, RUNNING, in_release
from support.rte import with_rte
from support.shard_files import mem_wal_dir
from support.upkeep import (
    base_rows,
    call,
    compact,
    create,
    enable,
    flushed,
    merged_rows,
    new_row,
    overtaken,
    problems,
)
from support.writing import refused, simple_row

KEYLESS = pa.schema(
    [pa.field("id", pa.int64(), False), pa.field("name", pa.string(), False), ("score", "double")]
)


def append(uri, tuples, schema=KEYLESS):
    return lance.write_dataset(to_table(schema, tuples), str(uri), mode="append")


@pytest.fixture
def plain(place):
    lance.write_dataset(to_table(KEYLESS, map(simple_row, range(3))), str(place / "t.lance"))
    return place / "t.lance"


def operations(table):
    return [name for (name,) in rows(connect(), "SELECT operation FROM lance_versions(?)", table)]


def key_of(table):
    fields = lance.dataset(str(table)).lance_schema.unenforced_primary_key()
    return [field.name() for field in fields]


@pytest.mark.any_storage
def test_a_key_is_set_and_lance_flushes_under_it(plain):
    lance.dataset(str(plain)).create_scalar_index("id", "BTREE")
    assert enable(plain, key="id") == {"version": 4, "sharding": "unsharded"}
    assert sorted(operations(plain)) == ["CreateIndex", "CreateIndex", "Overwrite", "Project"]
    assert key_of(plain) == ["id"]
    lance_flush(plain, [new_row(1)])
    assert list((mem_wal_dir(plain) / UNSHARDED).rglob("page_data.lance"))
    assert merged_rows(plain) == [simple_row(0), new_row(1), simple_row(2)]
    assert base_rows(plain, filter="id = 1") == [simple_row(1)] and problems(plain) == []
    assert "id_idx" in [index.name for index in lance.dataset(str(plain)).describe_indices()]


def test_a_composite_key_keeps_its_order_and_other_metadata(tmp_path):
    schema = KEYLESS.set(0, KEYLESS[0].with_metadata({"unit": "none"}))
    table = tmp_path / "t.lance"
    lance.write_dataset(to_table(schema, [(1, "a", 0), (1, "b", 0), (2, "a", 0)]), table)
    enable(table, key='name, "ID"', shard_by="name", buckets=2)
    assert key_of(table) == ["name", "id"]
    assert lance.dataset(table).schema[0].metadata[b"unit"] == b"none"
    flushed(table, (1, "b", 5.0))
    compact(table)
    assert base_rows(table) == [(1, "a", 0), (1, "b", 5), (2, "a", 0)]


def test_without_the_option_the_key_stays_as_it_is(plain, tmp_path):
    assert enable(plain, force=True)["version"] == 2 and key_of(plain) == []
    keyed = tmp_path / "keyed.lance"
    lance.write_dataset(SIMPLE.empty_table(), keyed)
    with refused("has another primary key", untouched=keyed):
        enable(keyed, key="name")
    assert enable(keyed, key="id", buckets=4) == {"version": 2, "sharding": "bucket"}
    with refused("MemWAL is already on", untouched=keyed):
        enable(keyed)


def test_a_nullable_column_without_nulls_becomes_the_key(tmp_path):
    table = tmp_path / "t.lance"
    stale = lance.write_dataset(pa.table({"id": [1, 2]}), table)
    assert enable(table, key="id")["version"] == 3
    assert key_of(table) == ["id"] and not lance.dataset(table).schema.field("id").nullable
    with pytest.raises(OSError, match="(?i)conflict"):
        stale.insert(pa.table({"id": [None, 5]}))
    lance.dataset(table).insert(pa.table({"id": [3]}))
    lance_flush(table, [(4,)])
    assert merged_rows(table) == [(1,), (2,), (3,), (4,)] and problems(table) == []


def test_a_null_is_refused_even_in_a_deleted_row_or_a_column_without_a_file(tmp_path):
    table = tmp_path / "t.lance"
    dataset = lance.write_dataset(pa.table({"id": [None, *range(20)]}), table)
    dataset.add_columns(pa.field("later", pa.int64()))
    for key in "id", "later":
        with refused(f"column '{key}' holds a NULL", untouched=table):
            enable(table, key=key)
    dataset.delete("id IS NULL")
    with refused("deleted rows still hold a NULL in column 'id'.*lance_optimize.*purge=true"):
        enable(table, key="id")
    call("lance_optimize", table, purge="true")
    enable(table, key="id")
    assert merged_rows(table) == [(id, None) for id in range(20)]


def test_a_null_that_arrives_during_the_call_is_refused(tmp_path):
    table = tmp_path / "t.lance"
    dataset = lance.write_dataset(pa.table({"id": [1, 2]}), table)
    with refused("holds a NULL"):
        overtaken(enable, table, lambda: dataset.insert(pa.table({"id": [None, 5]})), key="id")
    assert key_of(table) == []


def test_duplicates_are_refused_until_they_are_deleted(plain, env):
    append(plain, [new_row(2)])
    with refused(r'hold duplicates, such as \{"id":2\}', untouched=plain):
        enable(plain, key="id")
    env["LANCE_SQLITE_ALLOW"] = "commit"
    with refused("hold duplicates, so they"):
        enable(plain, key="id")
    lance.dataset(plain).delete("name = 'new'")
    enable(plain, key="id")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": "nope"}, "key: there is no column 'nope'"),
        ({"key": "id,id"}, "'id' is named twice"),
        ({"key": "id name"}, "expected a comma"),
        ({"key": "id", "shard_by": "name"}, "not part of the primary key"),
        ({"buckets": 2}, "buckets needs shard_by"),
    ],
)
def test_nothing_is_committed_unless_all_is_sound(plain, options, message):
    with refused(message, untouched=plain):
        enable(plain, **options)


def test_old_shards_would_bring_deleted_rows_back(tmp_path):
    table = create(tmp_path / "t.lance")
    flushed(table, new_row(1))
    lance.write_dataset(SIMPLE.empty_table(), table, mode="overwrite")
    with refused("_mem_wal is left from an earlier MemWAL", untouched=table):
        enable(table)


def test_a_duplicate_that_arrives_during_the_commit_is_seen(plain):
    with refused("hold duplicates"):
        overtaken(enable, plain, lambda: append(plain, [new_row(0)]), key="id")
    assert key_of(plain) == []


def test_lost_races_are_run_again(plain):
    ids = iter(range(10, 20))
    done = overtaken(enable, plain, lambda: append(plain, [new_row(next(ids))]), times=3, key="id")
    assert done["version"] == 6 and len(base_rows(plain)) == 6 and key_of(plain) == ["id"]


def test_a_stale_append_rebases_and_a_stale_initialization_fails(plain):
    appender, initializer = lance.dataset(plain), lance.dataset(plain)
    enable(plain, force=True)
    appender.insert(to_table(KEYLESS, [new_row(9)]))
    with pytest.raises(OSError, match="(?i)conflict|incompatible"):
        initializer.initialize_mem_wal(unsharded=True)
    assert len(base_rows(plain)) == 4 and lance.dataset(plain).mem_wal_index_details()


def rename_with_a_stale_handle(uri):
    lance.write_dataset(to_table(KEYLESS, [simple_row(1)]), uri)
    stale = lance.dataset(uri)
    enable(uri, key="id")
    with suppress(OSError):
        stale.alter_columns({"path": "score", "name": "points"})
    return key_of(uri)


@pytest.mark.parametrize("release", RELEASES)
def test_a_stale_rename_does_not_erase_the_key(tmp_path, release):
    assert in_release(release, rename_with_a_stale_handle, str(tmp_path / "t.lance")) == ["id"]


def write_and_search(directory):
    schema = pa.schema(
        [*KEYLESS, ("v", pa.list_(pa.float32(), 2)), ("w", pa.list_(pa.float64(), 2))]
    )
    uri = f"{directory}/t.lance"
    tuples = [(id, "plum", 0.0, [id, 0], [id, 0]) for id in range(8)]
    dataset = lance.write_dataset(to_table(schema, tuples), uri)
    for column in "vw":
        dataset.create_index(column, "IVF_FLAT", num_partitions=1)
    for column, kind in [("id", "BTREE"), ("name", "INVERTED"), ("score", "BITMAP")]:
        dataset.create_scalar_index(column, kind)
    enable(uri, key="id", force=RUNNING == OLDEST)  # which cannot maintain the index of w
    lance_flush(uri, [(8, "Pears", 0.0, [-5, 0], [0, 0])])
    flushed(uri, (9, "PEAR", 0.0, "[-6, 0]", None))
    table = lancedb.connect(directory).open_table("t")
    nearest = table.search([-4, 0], vector_column_name="v").limit(3)
    searches = [nearest, table.search("pear", query_type="fts", fts_columns="name")]
    details = lance.dataset(uri).mem_wal_index_details()
    found = [sorted(with_rte(search).to_arrow()["id"].to_pylist()) for search in searches]
    return sorted(details["maintained_indexes"]), *found


@pytest.mark.newest_lance
@pytest.mark.parametrize("release", RELEASES)
def test_the_indexes_that_exist_are_maintained_by_either_release(tmp_path, release):
    found = in_release(release, write_and_search, str(tmp_path))
    assert found == (["id_idx", "name_idx", "v_idx"], [0, 8, 9], [8, 9])
