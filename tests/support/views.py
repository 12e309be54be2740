"""Short ways to read and change a table through the `lance` module, and to judge it by Lance."""

from contextlib import closing

import lance
from lance.mem_wal import LsmScanner, ShardSnapshot

from support.extension import connect, rows
from support.oracle import UNSHARDED, to_table, with_compaction_mark
from support.writing import open_lance, simple_row


def ordered(tuples):
    return sorted(tuples, key=repr)


def simple_rows(*ids):
    return ordered(map(simple_row, ids))


def stored_rows(uri, columns="*", **options):
    """What a new connection sees."""
    with closing(open_lance(uri, **options)) as db:
        return ordered(rows(db, f"SELECT {columns} FROM t"))


def pending_shards(uri):
    """The SSTables above the marks, as pylance wants to be told of them."""
    with closing(connect()) as db:
        sql = "SELECT shard_id, generation, path FROM lance_sstables(?) WHERE NOT compacted"
        listed = rows(db, sql, uri)
    shards = {}
    for shard, generation, path in listed:
        snapshot = (shards.get(shard) or ShardSnapshot(shard)).with_sstable(generation, path)
        shards[shard] = snapshot.with_current_generation(generation + 1)
    return list(shards.values())


def lance_merged(uri):
    scanner = LsmScanner.from_snapshots(lance.dataset(str(uri)), pending_shards(uri))
    return ordered(tuple(row.values()) for row in scanner.to_table().to_pylist())


def compact_with_lance(uri, shard=UNSHARDED):
    """Lance's two commits: one deletes the keys that are gone, one upserts and raises the mark.

    For a table with one shard and the key `id`.
    """
    with closing(connect()) as db:
        sql = "SELECT max(generation) FROM lance_sstables(?) WHERE NOT compacted"
        [(generation,)] = rows(db, sql, uri)
    if generation is None:
        return
    merged, dataset = lance_merged(uri), lance.dataset(str(uri))
    gone = set(dataset.to_table(["id"])["id"].to_pylist()) - {row[0] for row in merged}
    if gone:
        dataset.delete(f"id IN ({','.join(map(str, gone))})")
    merge = dataset.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
    with_compaction_mark(merge, uri, generation, shard)
    merge.execute(to_table(dataset.schema, merged))
