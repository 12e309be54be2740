"""The tables in tests/fixtures, which the manual and `make demo` use too."""

import random
from datetime import datetime, timedelta

import lance
import pyarrow as pa
from support.shard_ids import bucket_shard_id

from recipes.common import KEY, UNSHARDED, simple, write

EVENTS = pa.schema(
    [
        pa.field("event_id", pa.int64(), **KEY),
        ("kind", pa.string()),
        ("user_id", pa.int64()),
        ("amount", pa.float64()),
        ("occurred_at", pa.timestamp("us")),
    ]
)
BUCKETS = 4


def small_table(table):
    lance.write_dataset(simple((1, "one", 1.0), (2, "two", 2.0)), table).initialize_mem_wal(
        unsharded=True
    )
    write(table, UNSHARDED, simple((2, "two again", 2.5), (3, "three", 3.0)))
    tail = simple((4, "four", 4.0), (5, None, 5.0)), simple((4, "four again", 4.5))
    write(table, UNSHARDED, *tail, flush=False)


def event(event_id):
    chance = random.Random(event_id)
    [kind] = chance.choices(["view", "click", "add_to_cart", "purchase"], [10, 6, 2, 1])
    return {
        "event_id": event_id,
        "kind": kind,
        "user_id": chance.randrange(1, 200),
        "amount": chance.randrange(300, 20000) / 100 if kind == "purchase" else None,
        "occurred_at": datetime(2026, 3, 2, 8) + timedelta(seconds=7 * event_id),
    }


def events(first, count):
    return pa.Table.from_pylist([event(i) for i in range(first, first + count)], EVENTS)


def bucket_events(table, bucket, first, count):
    """Those of the events that Lance routes to the bucket."""
    from lance.mem_wal import evaluate_sharding_spec

    dataset = lance.dataset(table)
    [spec] = dataset.mem_wal_index_details()["sharding_specs"]
    [batch] = events(first, count).to_batches()
    routed = evaluate_sharding_spec(batch, spec, dataset.lance_schema).column(0).to_pylist()
    return pa.Table.from_batches([batch.filter(pa.array([b == bucket for b in routed]))])


def write_bucket(table, bucket, *ranges, flush=True):
    batches = [bucket_events(table, bucket, *span) for span in ranges]
    write(table, bucket_shard_id(bucket), *batches, flush=flush)


def events_start(table):
    lance.write_dataset(events(1, 600), table)
    dataset = lance.write_dataset(events(601, 400), table, mode="append")
    dataset.create_scalar_index("kind", "BITMAP")
    dataset.tags.create("before-mem-wal", dataset.version)
    dataset.initialize_mem_wal(bucket_column="event_id", num_buckets=BUCKETS)
    for bucket in range(BUCKETS):
        write_bucket(table, bucket, (1001, 200))


def compact(table, bucket, generation, *ranges):
    from lance.mem_wal import CompactedSsTable

    rows = pa.concat_tables(bucket_events(table, bucket, *span) for span in ranges)
    merge = lance.dataset(table).merge_insert("event_id")
    merge = merge.when_matched_update_all().when_not_matched_insert_all()
    merge.mark_sstables_as_compacted([CompactedSsTable(bucket_shard_id(bucket), generation)])
    merge.execute(rows)


def events_continue(table):
    write_bucket(table, 0, (1201, 200), (1401, 200))
    write_bucket(table, 0, (1601, 600), (2101, 300))  # some events arrive twice
    write_bucket(table, 0, (2401, 1200))
    write_bucket(table, 1, (1201, 400))
    write_bucket(table, 2, (1201, 400))
    compact(table, 1, 1, (1001, 200))
    lance.dataset(table).optimize.optimize_indices()
    compact(table, 2, 2, (1001, 200), (1201, 400))
    lance.dataset(table).delete("user_id = 42 AND event_id <= 1000")
    write_bucket(table, 1, (1601, 100), (1701, 60), flush=False)
