// The steps that make a shard's plan, and one that its sweep needs.
#pragma once

#include "memwal/shard/value.h"
#include "table/snapshot.h"
#include "upkeep/vacuum/plan.h"
#include "upkeep/vacuum/retention.h"

// inventory.c. Finds what in a shard is not in use, before anything is judged.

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

// history.c. What a shard's old manifests say about its past. They are the only record of when an
// entry was flushed or an SSTable unlisted. Where the answer was pruned or is unreadable, each
// function gives the manifest of a shard that has flushed nothing, by which everything stays.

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

// sstables.c. Which SSTables of a shard may leave its list, and which directories may go.

// Passes over a shard whose generations are not what a healthy one has: rising, each under its own
// name, and without a gap from the mark to the next to be written.
MUST_USE bool sstables_check_generations(ShardPlan *plan, Error *error);

// Takes back what was judged: no SSTable leaves the list.
void sstables_keep_listed(ShardPlan *plan, const char *reason);

// `settled` is the shard's manifest of the time when the grace period began.
MUST_USE bool sstables_judge(ShardPlan *plan, const Retention *retention,
                             const Pb__ShardManifest *settled, Error *error);

// fences.c. Finds the flushed WAL entries that keep an earlier writer out. A writer of Lance learns
// that it has lost its shard only when it finds its next position taken, and nothing shows that it
// is dead. So the first entry of each epoch stays for good.

enum {
    UNKNOWN_EPOCH = 0
};

typedef struct {
    uint64_t epoch;
    bool was_read; // otherwise it lies between two entries of that epoch
    bool is_fence;
    bool has_rows; // or had them, until a vacuum emptied it
} EntryEpoch;

// Gives a reason to each such entry among the plan's first `count`, and to each that might be one.
// `epochs` starts zeroed, and gets one for each of those entries.
MUST_USE bool fences_keep(ShardPlan *plan, EntryEpoch *epochs, size_t count, Error *error);

// claims.c. A writer of Lance claims a shard, puts its fence, and then replays from the cursor that
// it saw at the claim. It takes the first position that is free for the end of the WAL. If it
// stalls while another writer takes over and flushes, and those entries go, it appends into the
// hole, and acknowledges rows that nobody replays. So they stay for a day, whatever the grace.

// Gives a reason to each of the plan's first `count` WAL entries that such a writer may yet come
// to. `epochs` has one for each of them.
MUST_USE bool claims_keep(ShardPlan *plan, const EntryEpoch *epochs, size_t count, Error *error);

// wal_entries.c. Which flushed WAL entries of a shard may go.

// `settled` is the shard's manifest of the time when the grace period began.
MUST_USE bool wal_entries_judge(ShardPlan *plan, ShardValues *values,
                                const Pb__ShardManifest *settled, Error *error);

// Reads through the pending SSTables that hold the rows of the collectable entries, and keeps the
// entries that may be the last good copy. `schema` is the table's.
MUST_USE bool wal_entries_confirm(ShardPlan *plan, const Schema *schema,
                                  const Pb__ShardManifest *settled, Error *error);

// Comes last. Keeps the entries that hold a place, and plans to empty those that could else go.
MUST_USE bool wal_entries_settle(ShardPlan *plan, Error *error);

// other_copies.c. Makes durable what stands in for a shard's garbage. Lance syncs nothing, so after
// a short grace period a power cut could keep our deletions and take the flush or compaction that
// made them safe.

// `latest` is the version that the plan was made from. `*base_is_durable` starts false, and saves
// the later shards of the table from syncing the base again.
MUST_USE bool other_copies_secure(const ShardPlan *plan, Manifest *latest, bool *base_is_durable,
                                  Error *error);

// sweep.c. Carries out the plans of a table's shards. It may stop at any point, by a failure or a
// power cut: no row changes, and the next vacuum finishes the work.

// Set `snapshot`, from which the plans were made, and zero the rest.
typedef struct {
    Snapshot *snapshot;
    uint64_t trimmed; // entries of shard manifests
    bool base_is_durable;
} Sweep;

MUST_USE bool sweep_shard(Sweep *sweep, const ShardPlan *plan, Error *error);
