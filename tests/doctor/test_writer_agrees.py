"""lance_check has an error for a shard's WAL exactly when our writer cannot replay it."""

import sqlite3

import lance
import pyarrow as pa
import pytest
from support import damage
from support.doctor import codes
from support.extension import quote, rows
from support.oracle import lance_flush, lance_rows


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
