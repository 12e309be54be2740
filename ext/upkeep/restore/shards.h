// The MemWAL's side of a restore.
#pragma once

#include "table/commit/next_version.h"
#include "upkeep/restore/restore.h"
#include "upkeep/seal/seal.h"

// Set the first three members and zero the rest.
typedef struct {
    Snapshot *base, *target;
    bool accept_loss;

    MemWalIndex now, then;
    bool leaves;         // the base has a MemWAL that the target does not use
    Snapshot *last_user; // the newest version that uses the target's MemWAL, or NULL
    Stock left, kept;
    bool lacks_shards; // which the target had
    RowFates rows;
    VECTOR(CompactionMark) raised; // over generations that are gone; 0 for a shard that is
    bool changes_marks;
} ShardRestore;

// Only reads. Refuses a loss that was not accepted, and pending rows that do not fit the target.
MUST_USE bool shard_restore_plan(ShardRestore *plan, Error *error);
// Afterwards no writer adds to what is lost, and no vacuum takes what is pending again. The target
// must have the tag of a restore. It plans again, and so may refuse too.
MUST_USE bool shard_restore_secure(ShardRestore *plan, Error *error);
MUST_USE bool shard_restore_apply(const ShardRestore *plan, NextVersion *next, Error *error);
void shard_restore_free(ShardRestore *plan);

// ---- past.c

// Sets `last_user`.
MUST_USE bool shard_restore_find_last_user(ShardRestore *plan, Error *error);
// Refuses a shard that was begun anew after the target, whose mark would hide its rows.
MUST_USE bool shard_restore_check_same(const ShardRestore *plan, const ShardManifest *shard,
                                       Error *error);
