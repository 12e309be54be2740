"""Tables with a MemWAL in states that the demo's tables are not in."""

import lance
import pyarrow as pa
from support.shard_ids import lancedb_shard_id

from recipes.common import SIMPLE, UNSHARDED, numbers, simple, write


def unwritten(table):
    lance.write_dataset(numbers(1, 4), table).initialize_mem_wal(unsharded=True)


def unwritten_buckets(table):
    lance.write_dataset(numbers(1, 4), table).initialize_mem_wal(bucket_column="id", num_buckets=2)


def leave_a_tail(table):
    write(table, UNSHARDED, numbers(3, 6), simple((4, None, None)), flush=False)


def take_over(table):
    write(table, UNSHARDED, numbers(5, 8))


def identity_with_a_tail(table):
    """One shard has an SSTable, and the other only a WAL entry."""
    lance.write_dataset(SIMPLE.empty_table(), table).initialize_mem_wal(identity_column="name")
    for id, name in [(1, "north"), (3, "south")]:
        shard = lancedb_shard_id(b"identity-" + name.encode())
        write(table, shard, simple((id, name, 0.5), (id + 1, name, None)), flush=name == "north")


def maintained_indexes(table):
    """Lance's own SSTable, with a B-tree, a full-text index and a vector index."""

    def rows(start, stop):
        vectors = pa.array([[id, 1] for id in range(start, stop)], pa.list_(pa.float32(), 2))
        return numbers(start, stop).append_column("vector", vectors)

    dataset = lance.write_dataset(rows(0, 8), table)
    dataset.create_scalar_index("score", "BTREE", name="by_score")
    dataset.create_scalar_index("name", "INVERTED", name="by_words")
    dataset.create_index("vector", "IVF_FLAT", name="by_vector", num_partitions=1)
    names = ["by_score", "by_words", "by_vector"]
    dataset.initialize_mem_wal(unsharded=True, maintained_indexes=names)
    write(table, UNSHARDED, rows(6, 12))
