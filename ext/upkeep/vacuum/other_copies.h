// Makes durable what stands in for a shard's garbage. Lance syncs nothing, so after a short grace
// period a power cut could keep our deletions and take the flush or compaction that made them safe.
#pragma once

#include "table/manifest.h"
#include "upkeep/vacuum/plan.h"

// `latest` is the version that the plan was made from. `*base_is_durable` starts false, and saves
// the later shards of the table from syncing the base again.
MUST_USE bool other_copies_secure(const ShardPlan *plan, Manifest *latest, bool *base_is_durable,
                                  Error *error);
