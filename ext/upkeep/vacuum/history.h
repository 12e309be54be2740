// What a shard's old manifests say about its past. They are the only record of when an entry was
// flushed or an SSTable unlisted. Where the answer was pruned or is unreadable, each function gives
// the manifest of a shard that has flushed nothing, by which everything stays.
#pragma once

#include "upkeep/vacuum/plan.h"

// The manifest that was the latest when `grace` began. It lives as long as the plan.
MUST_USE bool history_before(ShardPlan *plan, Grace grace, const Pb__ShardManifest **manifest,
                             Error *error);

// Numbers in a shard manifest that only ever rise.
typedef enum {
    PROGRESS_CURSOR,       // the last flushed WAL entry
    PROGRESS_EPOCH,        // of its writer
    PROGRESS_NEXT,         // the generation of the next flush
    PROGRESS_FIRST_LISTED, // the oldest listed generation, or without any the next
} Progress;

// The newest manifest in which that number is at most `most`. It lives in `arena`.
MUST_USE bool history_up_to(const ShardPlan *plan, Progress progress, uint64_t most, Arena *arena,
                            const Pb__ShardManifest **manifest, Error *error);
