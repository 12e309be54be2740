// Reads runs of WAL entries. One that is missing is a gap, and ERROR_ABSENT.
#pragma once

#include "memwal/layout.h"
#include "memwal/wal/late.h"
#include "table/manifest.h"

typedef struct {
    Store *store;
    Shard shard;
    const Schema *schema;   // entries are fitted to it
    uint64_t highest_epoch; // an entry from a later writer is ERROR_FENCED
    uint64_t generation;    // the next one to be flushed
    bool only_read;  // the rows are never flushed, so an entry that is tied to blob files will do
    Manifest *base;  // whose schema that is; NULL will do where only the key is read
    LateMoves *late; // is told of each entry, unless it is NULL
} Replay;

// Adds the entries up to position `last`. After a failure the MemTable is empty.
MUST_USE bool wal_replay(const Replay *replay, uint64_t last, MemTable *table, Error *error);

// Adds an entry of our own that follows the MemTable's last. It takes over the batch, or fails and
// leaves the MemTable empty.
MUST_USE bool wal_replay_own(WalLabel label, Batch *batch, MemTable *table, Error *error);
