"""Real Lance: makes tables, writes to their shards and reads them back."""

import lance
import pyarrow as pa
from lance.mem_wal import CompactedSsTable, LsmScanner, ShardSnapshot

from support.extension import connect, rows

UNSHARDED = "aa48498d-ac91-59e2-8452-69f46010ace2"


def key_field(name, type, position=None):
    metadata = {"lance-schema:unenforced-primary-key": "true"}
    if position:
        metadata["lance-schema:unenforced-primary-key:position"] = str(position)
    return pa.field(name, type, nullable=False, metadata=metadata)


SIMPLE = pa.schema([key_field("id", pa.int64()), ("name", pa.string()), ("score", pa.float64())])


def to_table(schema, tuples):
    return pa.Table.from_pylist([dict(zip(schema.names, t, strict=True)) for t in tuples], schema)


def create_table(uri, schema=SIMPLE, base=(), storage=None, **mem_wal):
    """A table with MemWAL on: unsharded, unless `mem_wal` has other initialize_mem_wal options."""
    dataset = lance.write_dataset(to_table(schema, base), str(uri), data_storage_version=storage)
    dataset.initialize_mem_wal(**(mem_wal or {"unsharded": True}))
    return uri


def lance_writer(uri, shard=UNSHARDED, **options):
    """Claims the shard. `put` returns once the WAL entry exists, and closing flushes."""
    options = {"durable_write": True, "max_wal_flush_interval_ms": 1, **options}
    return lance.dataset(str(uri)).mem_wal_writer(shard, **options)


def lance_flush(uri, *batches, shard=UNSHARDED):
    """Lance replays the shard, adds each batch of tuples, and flushes."""
    schema = lance.dataset(str(uri)).schema
    with lance_writer(uri, shard) as writer:
        for batch in batches:
            writer.put(to_table(schema, batch))


def with_compaction_mark(merge, uri, generation, shard=UNSHARDED):
    """The merge_insert, made to raise the shard's mark in the same commit."""
    dir_id = lance.dataset(str(uri)).mem_wal_index_details().get("dir_id")
    marks = [CompactedSsTable(shard, generation)]
    return merge.mark_sstables_as_compacted(marks, **({"dir_id": dir_id} if dir_id else {}))


def lance_scanner(uri):
    """Lance's merged view of the base table and the SSTables.

    pylance cannot list a shard's SSTables, so they come from a new connection of ours.
    """
    db = connect()
    listed = rows(db, "SELECT shard_id, generation, path FROM lance_sstables(?)", uri)
    db.close()
    shards = {}
    for shard, generation, path in listed:
        snapshot = shards.get(shard) or ShardSnapshot(shard)
        shards[shard] = snapshot.with_sstable(generation, path).with_current_generation(
            generation + 1
        )
    return LsmScanner.from_snapshots(lance.dataset(str(uri)), list(shards.values()))


def lance_rows(uri):
    """What Lance scans, as tuples in the order of the first column."""
    found = [tuple(row.values()) for row in lance_scanner(uri).to_table().to_pylist()]
    return sorted(found, key=lambda row: row[0])


def lance_ids(uri):
    return [row[0] for row in lance_rows(uri)]
