// A snapshot of the rows that no SSTable holds yet: the newest of each key, without tombstones.
// Committed rows come from storage whoever wrote them, so it claims nothing and is never stale.
#pragma once

#include "memwal/mem_wal_index.h"
#include "memwal/wal/memtable.h"
#include "memwal/writer/writer.h"

typedef struct {
    ShardId id;
    MemTable rows;
    Buffer superseded; // a bit for each row
} UnflushedShard;

typedef struct {
    WalSchema *schema;
    VECTOR(UnflushedShard) shards;
} Unflushed;

// Includes the writer's pending rows. The caller frees `rows` whatever the outcome.
MUST_USE bool unflushed_load(Snapshot *snapshot, const Writer *writer, const WalSchema *expected,
                             Unflushed *rows, Error *error);
void unflushed_free(Unflushed *rows);

// Zeroed, it is before the first row.
typedef struct {
    const UnflushedShard *shard; // NULL at the end
    const Batch *batch;
    size_t slot;

    size_t shard_index;
    size_t batch_index;
    size_t next_slot;
    size_t next_row; // within the shard
} UnflushedCursor;

void unflushed_advance(const Unflushed *rows, UnflushedCursor *cursor);
