// Keys that lie in two shards. Shards have no order among themselves, so readers get both rows, and
// a compaction that kept either would change what they see.
#pragma once

#include "upkeep/compact/backlog.h"
#include "upkeep/compact/crew.h"

// Fails if a key of the pass is pending or unflushed in another shard too, unless the preferred
// shard's row will be the last to land. It holds only the keys of the pass and of one shard's WAL.
MUST_USE bool overlap_check(Crew *crew, const Schema *schema, const Backlog *backlog,
                            const PassPlan *plan, const CompactRequest *request, Error *error);
