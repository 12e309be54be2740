// Goes through the manifests of a table's shards, a batch at a time, by shard and then by version.
#pragma once

#include "memwal/shard/manifest.h"
#include "store/crew.h"
#include "store/prefetch.h"

typedef struct {
    bool all_versions;
    uint64_t version;    // otherwise; may be SHARD_MANIFEST_LATEST
    bool skip_errors;    // leave out what cannot be read
    const ShardId *only; // NULL for every shard
} ShardSelection;

enum {
    SHARD_WALK_LANES = 8 // parts of a batch that threads read side by side
};

// A zeroed ShardWalk is at its end.
typedef struct {
    ShardManifest *batch; // each has a message; valid until the next call
    size_t count;

    Store *store;
    ShardSelection selection;
    ShardList shards;
    size_t next_shard;
    Prefetch listings;
    NumberedFiles versions; // with all_versions, those of the shard before next_shard
    size_t next_version;
    VECTOR(ShardManifestRead) reads;
    size_t reads_done;
    Crew crew; // of the lanes
    Arena memory, lane_memory[SHARD_WALK_LANES];
} ShardWalk;

// May be called again on the same walk.
MUST_USE bool shard_walk_start(ShardWalk *walk, Store *store, MemWalDirectory directory,
                               ShardSelection selection, Error *error);
// Leaves `count` 0 only at the end.
MUST_USE bool shard_walk_next(ShardWalk *walk, Error *error);
void shard_walk_free(ShardWalk *walk);
