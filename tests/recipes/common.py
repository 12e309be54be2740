"""What the recipes share. It must work with every release of Lance that a recipe names."""

import lance
import pyarrow as pa

# support.oracle needs a recent release, so these three are spelled out again.
UNSHARDED = "aa48498d-ac91-59e2-8452-69f46010ace2"
KEY = {"nullable": False, "metadata": {"lance-schema:unenforced-primary-key": "true"}}
SIMPLE = pa.schema(
    [pa.field("id", pa.int64(), **KEY), ("name", pa.string()), ("score", pa.float64())]
)

# Closing a writer flushes it. Those kept here die with the process and leave a WAL tail.
abandoned_writers = []


def write(table, shard, *batches, flush=True):
    writer = lance.dataset(table).mem_wal_writer(
        shard, durable_write=True, max_wal_flush_interval_ms=1
    )
    for batch in batches:
        writer.put(batch)
    if flush:
        writer.close()
    else:
        abandoned_writers.append(writer)


def simple(*tuples):
    return pa.Table.from_pylist([dict(zip(SIMPLE.names, t, strict=True)) for t in tuples], SIMPLE)


def numbers(start, stop):
    return simple(*((id, f"n{id}", id / 2) for id in range(start, stop)))
