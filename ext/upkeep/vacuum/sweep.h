// Carries out the plans of a table's shards. It may stop at any point, by a failure or a power cut:
// no row changes, and the next vacuum finishes the work.
#pragma once

#include "table/snapshot.h"
#include "upkeep/vacuum/plan.h"

// Set `snapshot`, from which the plans were made, and zero the rest.
typedef struct {
    Snapshot *snapshot;
    uint64_t files, bytes;
    uint64_t collected[GARBAGE_KIND_COUNT];
    uint64_t trimmed; // entries of shard manifests
    bool base_is_durable;
} Sweep;

MUST_USE bool sweep_shard(Sweep *sweep, const ShardPlan *plan, Error *error);
