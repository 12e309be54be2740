// Finds what in a shard is not in use, before anything is judged.
#pragma once

#include "upkeep/vacuum/plan.h"

typedef enum {
    SHARD_ROOT,
    SHARD_MANIFESTS,
    SHARD_WAL,
    SHARD_PART_COUNT
} ShardPart;

// Its listing needs details.
ShardKey shard_part_key(Shard shard, ShardPart part);

// Adds the garbage of one directory to a plan that has the shard's latest manifest and mark. A link
// makes it pass over the shard.
MUST_USE bool inventory_add(ShardPlan *plan, ShardPart part, const StoreListing *listing,
                            Error *error);

// Follows the last part.
MUST_USE bool inventory_finish(ShardPlan *plan, Error *error);

// Lists the directories that the plan has, for their sizes and, where they are collectable, their
// files. One that holds a link stays, and so does a leftover that is young or holds blobs.
MUST_USE bool inventory_open_directories(ShardPlan *plan, Error *error);

// The manifest's entry for that generation, or NULL.
const Pb__Sstable *listed_sstable(const Pb__ShardManifest *manifest, uint64_t generation);
