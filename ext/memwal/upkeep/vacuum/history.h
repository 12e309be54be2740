// What a shard's old manifests say about its past. They are the only record of when an entry was
// flushed or an SSTable unlisted. Where the answer was pruned or is unreadable, each function gives
// the manifest of a shard that has flushed nothing, by which everything stays.
#pragma once

#include "memwal/upkeep/vacuum/plan.h"

// The manifest that was the latest when `grace` began. It lives as long as the plan.
MUST_USE bool history_before(ShardPlan *plan, Grace grace, const Pb__ShardManifest **manifest,
                             Error *error);

typedef struct {
    uint64_t replay_after;
    uint64_t current_generation;
} FlushState;

// The newest state in which neither number is above that of `most`.
MUST_USE bool history_up_to(const ShardPlan *plan, FlushState most, FlushState *state,
                            Error *error);
