"""lance_check has a finding for a shard exactly when our writer refuses it."""

import sqlite3

import lance
import pyarrow as pa
import pytest
from support import damage
from support.doctor import codes, problems
from support.extension import quote, rows
from support.keyless import KEYLESS
from support.oracle import create_table, lance_flush, lance_rows
from support.shard_files import mem_wal_dir
from support.upkeep import compact
from support.vacuuming import garbage
from support.writing import open_memtable


def insert(db, table):
    db.execute(f"CREATE VIRTUAL TABLE t USING lance_memtable({quote(table)})")
    db.execute("INSERT INTO t(id) VALUES (100)")


@pytest.mark.parametrize(
    "harm",
    [
        damage.wal_entry_with_invalid_text,
        damage.wal_entry_of_another_type,
        damage.wal_entry_without_an_epoch,
        damage.wide_column_added_over_unflushed_rows,
        damage.sealed_shard,
        damage.wal_entry_tied_to_blobs,
        damage.unknown_sharding,
        damage.reserved_column_name,
        damage.bucket_shard_with_a_random_id,
        damage.identity_shard_with_another_hash,
    ],
)
def test_what_is_reported_stops_the_writer(db, sharded, harm):
    harm(sharded)
    assert len(codes(db, sharded)) == 1
    with pytest.raises(sqlite3.Error):
        insert(db, sharded)


def test_an_entry_of_a_lost_writer_stops_lance(sharded):
    damage.wal_entry_of_a_lost_writer(sharded)
    with pytest.raises((OSError, ValueError), match="99"):
        lance_flush(sharded)


def test_the_remedy_for_an_empty_batch(db, sharded):
    damage.wal_entry_with_an_empty_batch(sharded)
    with pytest.raises((OSError, ValueError)):
        lance_flush(sharded)
    insert(db, sharded)
    rows(db, "SELECT lance_flush('t')")
    assert codes(db, sharded) == []
    lance_flush(sharded, [(101, "by Lance", 0.0)])
    assert {7, 9, 100, 101} <= {row[0] for row in lance_rows(sharded)}


def test_the_remedy_for_a_wal_over_the_limit(db, sharded):
    damage.wide_column_added_over_unflushed_rows(sharded)
    lance.dataset(sharded).drop_columns(["wide"])
    insert(db, sharded)
    rows(db, "SELECT lance_flush('t')")
    lance.dataset(sharded).add_columns(pa.field("wide", pa.list_(pa.float32(), 6144)))
    assert codes(db, sharded) == []


@pytest.mark.parametrize(
    "harm", [damage.bucket_shard_with_a_random_id, damage.identity_shard_with_another_hash]
)
def test_the_remedy_for_a_foreign_id(db, sharded, harm):
    shard = harm(sharded).name
    ours = open_memtable(sharded, shard=shard)
    ours.execute("INSERT INTO t VALUES (1, 'one', 5)")
    rows(ours, "SELECT lance_flush('t')")
    assert lance_rows(sharded) == [(1, "one", 5.0)]


@pytest.mark.parametrize("harm", [damage.bucket_shard_with_a_random_id, damage.unknown_sharding])
def test_what_stops_only_our_writer_does_not_stop_a_vacuum(db, sharded, harm):
    harm(sharded)
    compact(sharded)
    assert [problem["severity"] for problem in problems(db, sharded)] == ["warning"]
    assert any(row["collectable"] for row in garbage(sharded))


def test_any_id_will_do_without_a_key(db, tmp_path):
    table = create_table(tmp_path / "t.lance", KEYLESS, bucket_column="id", num_buckets=4)
    lance_flush(table, [(1, "one", 0.0)], shard="11111111-1111-4111-8111-111111111111")
    assert codes(db, table) == []


def test_shards_that_pass_the_limit_only_together(db, tmp_path):
    table = create_table(tmp_path / "t.lance", bucket_column="id", num_buckets=8)
    db.execute(
        f"CREATE VIRTUAL TABLE t USING lance_memtable({quote(table)}, max_memtable_rows=999999)"
    )
    db.execute("INSERT INTO t(id) SELECT key FROM json_each(?)", [str([0] * 180_000)])
    lance.dataset(table).add_columns(pa.field("wide", pa.list_(pa.float32(), 6144)))
    [problem] = problems(db, table)
    assert (problem["code"], problem["path"]) == ("wal_over_limit", mem_wal_dir(table).name)
