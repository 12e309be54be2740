// Makes the plan of each shard in the MemWAL directory that the latest version of main uses.
#pragma once

#include "table/snapshot.h"
#include "upkeep/vacuum/plan.h"

typedef struct {
    uint64_t older_than; // in seconds
    bool inventory_only; // find the garbage and its sizes, but leave the reasons meaningless
    bool is_dry_run;     // leave out the receipts, which change nothing that a plan shows
} PlannerOptions;

typedef struct Planner Planner;

// A table without MemWAL has no shards. The caller closes `*planner` whatever the outcome.
MUST_USE bool planner_open(Snapshot *snapshot, PlannerOptions options, Planner **planner,
                           Error *error);
// The plan is valid until the next call, and NULL after the last shard. After a failure, the next
// call goes on with the next shard.
MUST_USE bool planner_next(Planner *planner, const ShardPlan **plan, Error *error);
void planner_close(Planner *planner);
