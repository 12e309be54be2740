// Reads runs of WAL entries. One that is missing is a gap, and ERROR_ABSENT.
#pragma once

#include "memwal/layout.h"
#include "memwal/wal/memtable.h"
#include "table/manifest.h"

typedef struct {
    Store *store;
    Shard shard;
    const Schema *schema;   // entries are fitted to it
    uint64_t highest_epoch; // an entry from a later writer is ERROR_FENCED
    uint64_t generation;    // the next one to be flushed
    bool only_read; // the rows are never flushed, so an entry that is tied to blob files will do
    Manifest *base; // whose schema that is; NULL will do where only the key is read
} Replay;

// Adds the entries up to position `last`. After a failure the MemTable is empty.
MUST_USE bool wal_replay(const Replay *replay, uint64_t last, MemTable *table, Error *error);

// Whether an entry above position `after`, up to `last`, holds a row.
MUST_USE bool wal_has_rows(Store *store, Shard shard, uint64_t after, uint64_t last, bool *found,
                           Error *error);
