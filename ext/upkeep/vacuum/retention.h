// Which compacted generations the base table still needs. A version needs every SSTable above its
// own mark, and those that its vector indexes have not caught up with. The versions that count are
// the latest, the tagged ones, and each that was the latest during the grace period, since a handle
// may still be open on it.
#pragma once

#include "memwal/mem_wal_index.h"
#include "table/snapshot.h"
#include "upkeep/vacuum/grace.h"

typedef struct ShardNeeds ShardNeeds;

// It starts zeroed, and the caller frees it whatever the outcome.
typedef struct {
    const MemWalIndex *latest;
    ShardNeeds *shards;    // one for each of the latest version's marks
    bool has_unknown_past; // Lance's cleanup took a version that was the latest during the grace
    bool needs_other_versions; // more versions count than the latest
    // A version keeps data files inside the MemWAL directory, so that nothing there is known to be
    // garbage.
    bool refers_into_mem_wal;
    Arena memory;
} Retention;

// `index` is the snapshot's, and must outlive the retention.
MUST_USE bool retention_load(Retention *retention, Snapshot *snapshot, const MemWalIndex *index,
                             Grace grace, Error *error);
void retention_free(Retention *retention);

// Why the generation must stay, or NULL. Once one must, so must all above it.
const char *retention_reason(const Retention *retention, ShardId shard, uint64_t generation);
