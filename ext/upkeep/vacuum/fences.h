// Finds the flushed WAL entries that keep an earlier writer out. A writer of Lance learns that it
// has lost its shard only when it finds its next position taken, and nothing shows that it is dead.
// So the first entry of each epoch stays for good.
#pragma once

#include "upkeep/vacuum/plan.h"

enum {
    UNKNOWN_EPOCH = 0
};

typedef struct {
    uint64_t epoch;
    bool was_read; // otherwise it lies between two entries of that epoch
    bool has_rows;
} EntryEpoch;

// Gives a reason to each such entry among the plan's first `count`, and to each that might be one.
// `epochs` starts zeroed, and gets one for each of those entries.
MUST_USE bool fences_keep(ShardPlan *plan, EntryEpoch *epochs, size_t count, Error *error);
