"""A look-up finds what a scan finds, whatever id pylance's caller gave a shard."""

import uuid

import pytest
from support.extension import rows
from support.oracle import lance_flush
from support.probe import connect_probed, store_requests
from support.shard_ids import bucket_shard_id
from support.upkeep import call, compact, create, flushed, new_row
from support.views import open_lance
from support.writing import refused, simple_row

NAMED = str(uuid.uuid5(uuid.NAMESPACE_DNS, "worker-1"))
BUCKETS, IDENTITY = {"buckets": 2}, {"shard_by": "id"}


def sharded(tmp_path, options, count=40):
    table = create(tmp_path / "t.lance", **options)
    flushed(table, *map(simple_row, range(count)))
    return table


@pytest.mark.parametrize(
    ("options", "stray"), [(BUCKETS, NAMED), (BUCKETS, bucket_shard_id(2)), (IDENTITY, NAMED)]
)
def test_a_look_up_asks_a_shard_with_a_name_based_id(tmp_path, options, stray):
    table = sharded(tmp_path, options)
    compact(table)
    db = open_lance(table)
    assert rows(db, "SELECT * FROM t WHERE id = 7") == [simple_row(7)]
    lance_flush(table, [new_row(7)], shard=stray)
    for each in (db, open_lance(table)):
        for key in ("id", "+id"):
            assert rows(each, f"SELECT * FROM t WHERE {key} = 7") == [new_row(7)]


def test_compaction_sees_a_key_that_such_a_shard_shares_with_an_identity_shard(tmp_path):
    table = sharded(tmp_path, IDENTITY, 2)
    lance_flush(table, [new_row(1)], shard=NAMED)
    with refused(NAMED, untouched=table):
        compact(table, shard=NAMED)


def test_identity_shards_are_proved_once_by_one_request_each(tmp_path):
    table = sharded(tmp_path, IDENTITY)
    flushed(table, *map(new_row, range(40)))
    call("lance_vacuum", table, older_than="0s")
    db = open_lance(table, connect_probed())
    for others in (39, 0):
        with store_requests() as seen:
            assert rows(db, "SELECT * FROM t WHERE id = 7") == [new_row(7)]
        shards = [r.key.split("/")[1] for r in seen if r.key.startswith("_mem_wal/")]
        own = max(shards, key=shards.count)
        assert len([shard for shard in shards if shard != own]) == others
