// A vacuum of all the shards of a table, or its dry run. Without MemWAL there is nothing to do.
#pragma once

#include "table/snapshot.h"
#include "upkeep/vacuum/plan.h"

typedef struct {
    ShardId id;
    const char *reason;
} PassedOverShard;

// It starts zeroed, and the caller frees it whatever the outcome.
typedef struct {
    uint64_t files, bytes; // deleted
    uint64_t collected[GARBAGE_KIND_COUNT];
    uint64_t trimmed; // entries of shard manifests
    uint64_t emptied,
        emptied_bytes;      // WAL entries that stay without their rows, and what that frees
    uint64_t waiting_bytes; // only from vacuum_foresee: what else a grace of zero frees
    VECTOR(PassedOverShard) passed_over;
    Arena memory;
} VacuumTotals;

// Both take the latest version. Only the first is a dry run.
MUST_USE bool vacuum_foresee(Snapshot *snapshot, uint64_t older_than, VacuumTotals *totals,
                             Error *error);
MUST_USE bool vacuum_run(Snapshot *snapshot, uint64_t older_than, VacuumTotals *totals,
                         Error *error);
void vacuum_totals_free(VacuumTotals *totals);
