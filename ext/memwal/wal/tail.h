// The unflushed end of a shard's WAL, together with the manifest that says where it begins.
#pragma once

#include "memwal/shard/watch.h"
#include "memwal/wal/late.h"
#include "table/manifest.h"

// A zeroed one is ready. Keep it between statements: it remembers what makes the next read cheap.
typedef struct {
    ShardManifest manifest; // its `message` is NULL if there is no such shard
    uint64_t end;           // the WAL's last position, or the manifest's cursor if that is higher
    MemTable rows;          // the entries above the cursor; the owner may reset it or move it out
    bool only_read;         // set by an owner that never flushes them
    Manifest *base;         // as in Replay; set by the owner before each read
    LateMoves *late;        // likewise

    Arena memory;
    size_t listed; // entries in the last listing of the WAL
} WalTail;

// Brings the tail up to date. The manifest was still the latest after the end had been found, so
// the two describe one moment, whatever is flushed and deleted meanwhile. A gap is an error.
//
// With a NULL schema no entry is read. Otherwise it must be the schema of the rows that the tail
// holds: these stay, and only new entries are read, unless the cursor has moved or it fails.
MUST_USE bool wal_tail_read(WalTail *tail, Store *store, Shard shard, const Schema *schema,
                            Error *error);
void wal_tail_free(WalTail *tail);
