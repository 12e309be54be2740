"""Rows reach the shards that lancedb and pylance would give them."""

import datetime
import uuid

import lance
import lancedb
import pyarrow as pa
import pytest
from lance.mem_wal import ShardingField, ShardingSpec, evaluate_sharding_spec
from support.extension import connect, rows
from support.oracle import (
    SIMPLE,
    UNSHARDED,
    create_table,
    key_field,
    lance_flush,
    lance_ids,
    lance_rows,
    to_table,
)
from support.rte import WriteSpec, close_writers, enable_rte, with_rte
from support.shard_files import read_manifest
from support.shard_ids import bucket_shard_id
from support.writing import (
    flush,
    insert,
    insert_ids,
    open_lance,
    open_memtable,
    refused,
    simple_row,
)

TEXTS = ["", "a", "ab", "abc", "abcd", "hello", "é", "日本語", "user-12345"]
SOURCES = [
    (pa.bool_(), [True, False]),
    (pa.int8(), [0, -1, 127, -128]),
    (pa.uint8(), [1, 255]),
    (pa.int16(), [-2, 300]),
    (pa.int32(), [0, 1, -1, 2**31 - 1, -(2**31)]),
    (pa.uint32(), [7, 2**32 - 1]),
    (pa.int64(), [0, 1, 42, -1, 2**32, 2**63 - 1, -(2**63)]),
    (pa.uint64(), [3, 2**64 - 1]),
    (pa.string(), TEXTS),
    (pa.large_string(), TEXTS),
]
BUCKET_ONLY_SOURCES = [
    (pa.float32(), [1.25, -0.0, 0.0, float("inf")]),
    (pa.float64(), [1.25, -0.0, -1e300]),
    (pa.date32(), [datetime.date(1969, 1, 2), datetime.date(2026, 3, 4)]),
    (pa.time32("s"), [datetime.time(1, 2, 3)]),
    (pa.time64("us"), [datetime.time(23, 2, 3, 4)]),
    (pa.timestamp("us"), [datetime.datetime(1950, 3, 4, 5, 6, 7, 8)]),
]


def for_sql(value):
    small = not isinstance(value, int) or value < 2**63
    return value if small and not hasattr(value, "isoformat") else str(value)


def with_source(type):
    return pa.schema([key_field("id", pa.int64()), ("source", type)])


def our_shards(table, values):
    db = open_lance(table)
    db.execute("BEGIN")
    insert(db, *((id, for_sql(value)) for id, value in enumerate(values)))
    return [shard for (shard,) in rows(db, "SELECT _shard_id FROM t ORDER BY id")]


def lancedb_table(directory, schema, spec):
    table = lancedb.connect(directory).create_table("t", schema=schema)
    enable_rte(table, spec)
    return table


def lancedb_put(table, tuples):
    merge = table.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
    merge.execute(to_table(table.schema, tuples))


@pytest.mark.parametrize(
    ("type", "values"), SOURCES + BUCKET_ONLY_SOURCES, ids=lambda x: str(x)[:9]
)
def test_buckets_agree_with_lance(tmp_path, type, values):
    values = [*values, None]
    table = create_table(
        tmp_path / "t.lance", with_source(type), bucket_column="source", num_buckets=1000
    )
    field = ShardingField("bucket", [1], "bucket", None, "int32", {"num_buckets": "1000"})
    [batch] = to_table(with_source(type), enumerate(values)).to_batches()
    buckets = evaluate_sharding_spec(
        batch, ShardingSpec(1, [field]), lance.dataset(table).lance_schema
    )
    assert our_shards(table, values) == [bucket_shard_id(b) for b in buckets[0].to_pylist()]


@pytest.mark.parametrize(("type", "values"), SOURCES, ids=lambda x: str(x)[:9])
def test_identity_shards_agree_with_lancedb(tmp_path, type, values):
    theirs = lancedb_table(tmp_path, with_source(type), WriteSpec.identity("source"))
    values = values[-2:]
    ours = our_shards(tmp_path / "t.lance", values)
    for id, value in enumerate(values):
        lancedb_put(theirs, [(id, value)])
        close_writers(theirs)
        assert {path.name for path in tmp_path.glob("t.lance/*_mem_wal/*")} == set(ours[: id + 1])


@pytest.mark.parametrize("spec", [WriteSpec.unsharded(), WriteSpec.bucket("id", 4)], ids=str)
def test_lancedb_and_we_replace_each_others_rows(tmp_path, spec):
    theirs = lancedb_table(tmp_path, SIMPLE, spec)
    for id in range(4):
        lancedb_put(theirs, [(id, "old", 0.0)])
        close_writers(theirs)
    db = open_lance(tmp_path / "t.lance")
    insert_ids(db, *range(1, 40))
    entries = flush(db)
    assert len(entries) == (spec.num_buckets or 1)
    assert sum(entry["physical_rows"] for entry in entries) == 39
    assert {read_manifest(tmp_path / "t.lance", e["shard_id"]).shard_spec_id for e in entries} == {
        1
    }
    lancedb_put(theirs, [(39, "new", 0.0)])
    close_writers(theirs)
    merged = with_rte(lancedb.connect(tmp_path).open_table("t").search()).limit(99).to_list()
    assert sorted(tuple(row.values()) for row in merged) == [
        (0, "old", 0.0),
        *map(simple_row, range(1, 39)),
        (39, "new", 0.0),
    ]


@pytest.mark.parametrize(
    "sharding", [{"identity_column": "name"}, {"bucket_column": "name", "num_buckets": 64}]
)
def test_a_tombstone_must_give_the_sharding_column_unless_a_shard_has_its_key(tmp_path, sharding):
    table = create_table(tmp_path / "t.lance", **sharding)
    db = open_lance(table)
    insert(db, (1, "a", 1.0), (2, "b", 2.0), (3, "a", 3.0))
    with refused("'name' decides the shard, so a tombstone must give it", table):
        db.execute("INSERT INTO t(id, _tombstone) VALUES (9, 1)")
    with refused("belongs in shard", table):
        db.execute("INSERT INTO t(id, name, _shard_id) VALUES (9, 'a', ?)", [UNSHARDED])
    assert len(flush(db)) == 2
    db.execute("INSERT INTO t(id, _tombstone) VALUES (1, 1)")
    assert len(flush(db)) == 1
    assert lance_ids(table) == [2, 3]
    with refused("shard= is for manual sharding"):
        open_memtable(table, shard=UNSHARDED)


def test_an_identity_value_cannot_be_null(tmp_path):
    table = create_table(tmp_path / "t.lance", identity_column="name")
    with refused("'name' decides the shard", table):
        insert(open_lance(table), (1, None, 1.0))


@pytest.mark.buckets
def test_buckets_agree_with_lance_on_an_object_store(place):
    test_buckets_agree_with_lance(place, pa.string(), TEXTS)


@pytest.mark.any_storage
def test_manual_sharding(place):
    table = create_table(place / "t.lance", maintained_indexes=[])
    first, second = sorted(str(uuid.uuid4()) for _ in range(2))
    db = open_lance(table, shard=first.upper())
    open_lance(table, db, "any_shard")
    with refused("sharded manually.*shard=", table):
        insert_ids(db, 1, name="any_shard")
    with refused("not the shard that this table was created for", table):
        db.execute("INSERT INTO t(id, _shard_id) VALUES (1, ?)", [second])
    insert_ids(db, 1)
    db.execute("INSERT INTO any_shard(id, _shard_id) VALUES (2, ?)", [second])
    assert [entry["shard_id"] for entry in flush(db)] == [first, second]
    assert not read_manifest(table, first).HasField("shard_spec_id")
    lance_flush(table, [(1, "lance", 0.0)], shard=first)
    assert lance_rows(table) == [(1, "lance", 0.0), (2, None, None)]


def test_an_unsharded_table_keeps_the_shard_that_pylance_chose(table):
    chosen = str(uuid.uuid4())
    db = open_lance(table, shard=chosen)
    with refused("no such shard, and the table is unsharded", table):
        insert_ids(db, 1)
    lance_flush(table, [(1, "lance", 0.0)], shard=chosen)
    insert_ids(db, 1)
    flush(db)
    assert rows(connect(), "SELECT shard_id FROM lance_sstables(?)", table) == [(chosen,)] * 2
    assert lance_rows(table) == [simple_row(1)]
