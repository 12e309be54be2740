// A writer of Lance claims a shard, puts its fence, and then replays from the cursor that it saw at
// the claim. It takes the first position that is free for the end of the WAL. If it stalls while
// another writer takes over and flushes, and those entries go, it appends into the hole, and
// acknowledges rows that nobody replays. So they stay for a day, whatever the grace.
#pragma once

#include "upkeep/vacuum/fences.h"

// Gives a reason to each of the plan's first `count` WAL entries that such a writer may yet come
// to. `epochs` has one for each of them.
MUST_USE bool claims_keep(ShardPlan *plan, const EntryEpoch *epochs, size_t count, Error *error);
