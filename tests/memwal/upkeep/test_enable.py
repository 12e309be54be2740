"""lance_enable_mem_wal gives an existing table a MemWAL, and a key if it lacks one."""

import lance
import pyarrow as pa
import pytest
from support.extension import connect, rows
from support.oracle import SIMPLE, UNSHARDED, lance_flush, to_table
from support.shard_files import mem_wal_dir
from support.upkeep import (
    base_rows,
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
    assert sorted(operations(plain)) == ["CreateIndex", "CreateIndex", "Overwrite", "UpdateConfig"]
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
    assert enable(plain)["version"] == 2 and key_of(plain) == []
    keyed = tmp_path / "keyed.lance"
    lance.write_dataset(SIMPLE.empty_table(), keyed)
    with refused("has another primary key", untouched=keyed):
        enable(keyed, key="name")
    assert enable(keyed, key="id", buckets=4) == {"version": 2, "sharding": "bucket"}
    with refused("MemWAL is already on", untouched=keyed):
        enable(keyed)


def test_a_nullable_key_is_refused_with_a_call_that_works(tmp_path):
    table = tmp_path / "t.lance"
    dataset = lance.write_dataset(pa.table({"id": [1, 2]}), table)
    with pytest.raises(Exception, match="'id' is nullable") as refusal:
        enable(table, key="id")
    eval(str(refusal.value).partition("In pylance, ")[2].partition(" changes")[0], locals())
    assert enable(table, key="id")["version"] == dataset.version + 2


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
    enable(plain)
    appender.insert(to_table(KEYLESS, [new_row(9)]))
    with pytest.raises(OSError, match="(?i)conflict|incompatible"):
        initializer.initialize_mem_wal(unsharded=True)
    assert len(base_rows(plain)) == 4 and lance.dataset(plain).mem_wal_index_details()
