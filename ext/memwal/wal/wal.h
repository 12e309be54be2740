// A shard's write-ahead log: one Arrow stream at each position, with no gaps.
#pragma once

#include "memwal/shard/manifest.h"
#include "memwal/wal/memtable.h"

// An entry that holds the batch, or a fence sentinel when `batch` is NULL. It borrows the batch.
MUST_USE bool wal_encode(const Batch *batch, uint64_t epoch, Rope *entry, Error *error);

// Raises `last` to the position where the log ends. A gap above `last` is ERROR_ABSENT.
MUST_USE bool wal_find_end(Store *store, Shard shard, uint64_t *last, Error *error);

typedef struct {
    Store *store;
    Shard shard;
    const Schema *schema;   // entries are fitted to it
    uint64_t highest_epoch; // an entry from a later writer is ERROR_FENCED
    uint64_t generation;    // the next one to be flushed
} Replay;

// Adds the entries up to position `last`. After a failure the MemTable is empty.
MUST_USE bool wal_replay(const Replay *replay, uint64_t last, MemTable *table, Error *error);

// Reads the shard's latest manifest, and replaces the MemTable with all that it has not flushed.
MUST_USE bool wal_read_unflushed(Store *store, Shard shard, const Schema *schema, Arena *arena,
                                 ShardManifest *manifest, MemTable *table, Error *error);
