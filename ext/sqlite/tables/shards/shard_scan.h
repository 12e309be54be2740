// What the three MemWAL tables share: the base table's newest version, and a walk over the shard
// manifests that the query selects.
#pragma once

#include "memwal/mem_wal_index.h"
#include "memwal/shard/walk.h"
#include "sqlite/scan/scan.h"

extern const ScanTable shards_table, sstables_table, wal_table;

typedef struct {
    const Scan *scan;
    Manifest table;
    MemWalIndex index;
    ShardWalk walk;
    bool walking;

    const ShardManifest *manifest; // walk.batch[item]
    size_t item;
    ShardIdText shard_id;
    const uint64_t *compacted_generation; // NULL if there is none
} ShardScan;

bool shard_scan_check_argument(const char *argument, Error *error);

// Callbacks for a table whose state begins with a ShardScan.
bool shard_scan_start(void *state, const Scan *scan, Error *error);
void shard_scan_rewind(void *state);
void shard_scan_stop(ShardScan *shards);

// Moves to the next manifest, or makes `manifest` NULL. An `item` of 0 means a new batch.
MUST_USE bool shard_scan_next(ShardScan *shards, Error *error);

static inline bool cell_shard_id(Cell *cell, const ShardScan *shards) {
    return cell_bytes(
        cell, (Bytes){(const uint8_t *)shards->shard_id.text, sizeof shards->shard_id.text - 1});
}
