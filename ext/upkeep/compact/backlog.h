// What the shards listed when a compaction began, and the part of it that one pass takes.
#pragma once

#include "memwal/mem_wal_index.h"
#include "memwal/shard/backlog.h"
#include "table/snapshot.h"
#include "upkeep/compact/compact.h"
#include "util/vector.h"

typedef struct ListedShard ListedShard;

typedef struct {
    const ListedShard *shard;
    uint64_t generation;
    const char *directory;
    uint64_t bytes; // the memory that merging it takes; 0 until an unmeasured one is planned
} ListedSstable;

struct ListedShard {
    Shard shard;
    uint64_t manifest_version;
    Generations generations;
    bool is_preferred;
    ListedSstable *sstables; // by generation
    size_t count;
};

// Zeroed, it is not loaded.
typedef struct {
    bool is_loaded;
    MemWalDirectory directory;
    VECTOR(ListedShard *) shards; // the preferred one last, so that its rows land last
    bool keys_are_disjoint;       // the sharding puts each key in one shard
    Arena memory;
} Backlog;

// The shards must be read after the snapshot, or their SSTables might be older than its marks.
MUST_USE bool backlog_load(Backlog *backlog, Snapshot *snapshot, const MemWalIndex *index,
                           const CompactRequest *request, Error *error);
void backlog_free(Backlog *backlog);

typedef struct {
    const ListedShard *shard;
    uint64_t from, to; // `from` is 0 for a shard that has no mark
} RaisedMark;

typedef VECTOR(const ListedSstable *) SstableList;

// Zeroed, it is empty. It borrows from the backlog.
typedef struct {
    SstableList taken;        // in the backlog's order
    SstableList left;         // the other pending ones, of every shard
    VECTOR(RaisedMark) marks; // none when there is nothing to do
    bool is_last;             // it leaves nothing of the shards that were asked for
} PassPlan;

// A gap in a shard's generations is ERROR_ABSENT, since a newer version may explain it.
MUST_USE bool pass_plan(PassPlan *plan, Backlog *backlog, Snapshot *snapshot,
                        const MemWalIndex *index, const CompactRequest *request, Error *error);
void pass_plan_free(PassPlan *plan);

// 0 for a shard that has no mark.
static inline uint64_t mark_of(const MemWalIndex *index, const ListedShard *shard) {
    const uint64_t *mark = mem_wal_compacted_generation(index, shard->shard.id);
    return mark ? *mark : 0;
}
