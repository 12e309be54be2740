// One shard as one writer sees it. ownership.c checks that it is still ours, follow.c keeps up with
// its WAL, claim.c takes or joins it, append.c adds entries, and flush.c makes SSTables.
//
// Our writers share one epoch, so that Lance takes them for one, and the put-if-absent of the next
// position puts their commits in order. No row depends on a lock or a clock.
#pragma once

#include "memwal/shard/publish.h"
#include "memwal/sstable/measure.h"
#include "memwal/wal/entry.h"
#include "memwal/wal/tail.h"
#include "memwal/writer/shard/tag.h"

// What a flush reports of each SSTable that it has published.
typedef struct {
    ShardId shard;
    uint64_t generation;
    ShardKey path;
    Measurement sizes;
} FlushedSstable;

typedef enum {
    CLAIM_NONE,
    CLAIM_HELD,
    CLAIM_LOST, // fenced; it is never taken back unasked, or we and Lance would evict each other
} Claim;

typedef struct {
    Store *store;
    const WriteRules *rules;
    Shard shard;
    bool must_exist;    // the user named it, but the table's sharding would never lead to it
    bool may_be_sealed; // it only flushes what a seal has left
    Claim claim;
    uint64_t epoch;            // ours; once the claim is lost, our successor's
    ShardWatch watch;          // on the newest manifest that we know
    uint64_t generation;       // of the next SSTable
    bool beside_old_lance;     // as the shard showed when we claimed it
    bool is_joined;            // another writer may have our epoch too
    bool has_company;          // one had written since our last entry
    uint64_t least_tag;        // above a generation that may have been flushed
    uint64_t last_position;    // of the WAL
    bool end_in_doubt;         // an append failed, and its entry may be there
    uint64_t durable_through;  // entries above this may not have been synced
    uint64_t durable_version;  // of the newest manifest that is known to have been synced
    uint64_t entered_at;       // the entries above this position are all of our epoch
    uint64_t flushed_rows_end; // only cuts lie between this position and the cursor
    MemTable memtable;         // may trail the WAL
    EntryNote unconfirmed;     // our last entry, until it is known to lie above the cursor
    uint64_t staged_token;     // for the next entry; 0 unless its file was made ahead
    bool wrote_ghost; // it lay where a vacuum had freed a flushed position, so nobody replays it
} ShardWriter;

// ---- ownership.c

static inline bool manifest_is_shared(const Pb__ShardManifest *message) {
    return message && message->writer_epoch && message->shared_epoch == message->writer_epoch;
}

// Puts the shard's name before the error's message, and is false.
bool shard_writer_fail_within(const ShardWriter *writer, Error *error);
// Says that the claim is lost, and is false.
bool shard_writer_fail_fenced(const ShardWriter *writer, Error *error);
// Says that the cursor has passed a position that we were writing, and is false.
bool shard_writer_fail_overtaken(const ShardWriter *writer, uint64_t position, ErrorKind kind,
                                 Error *error);
// Forgets the claim and the MemTable. Storage has no such thing as a release.
void shard_writer_release(ShardWriter *writer);

MUST_USE bool shard_writer_check_claimable(const ShardWriter *writer, const ShardManifest *manifest,
                                           Error *error);
// Takes up the state that a manifest of our own epoch records.
void shard_writer_follow(ShardWriter *writer, const Pb__ShardManifest *message, StoreInfo info);
// Reads the latest manifest, and fails unless the shard is still ours and our last entry counts.
MUST_USE bool shard_writer_confirm(ShardWriter *writer, Arena *arena, ShardManifest *manifest,
                                   Error *error);
MUST_USE bool shard_writer_still_ours(ShardWriter *writer, Error *error);
// After a failure: if a WAL entry is missing or too new because we were fenced, says that. False.
bool shard_writer_blame_successor(ShardWriter *writer, Error *error);

// As shard_manifest_publish, and takes up the new manifest.
MUST_USE bool shard_writer_publish(ShardWriter *writer, const ShardManifest *previous,
                                   Pb__ShardManifest *next, Publication *outcome, Error *error);

// ---- follow.c

// Replays what the MemTable lacks up to `last_position`, which a flush of another's may raise.
MUST_USE bool shard_writer_catch_up(ShardWriter *writer, Error *error);
// The same up to the WAL's end.
MUST_USE bool shard_writer_reach_end(ShardWriter *writer, Error *error);
// Puts a fence at the end, and catches up.
MUST_USE bool shard_writer_put_fence(ShardWriter *writer, Error *error);
// Tries once to close the open generation, where the next SSTable has `generation`. The caller
// catches up to see whether it, or anyone else, has.
MUST_USE bool shard_writer_put_cut(ShardWriter *writer, uint64_t generation, Error *error);

// ---- claim.c

// The lowest generation that readers would not take for compacted.
uint64_t shard_writer_first_generation(const ShardWriter *writer);

// Loads the unflushed rows without writing anything, so that whatever would stop a claim is found
// before the current writer is evicted. The caller frees `tail`, which has the manifest to claim.
MUST_USE bool shard_writer_inspect(ShardWriter *writer, WalTail *tail, Error *error);
// Joins a shared epoch, and otherwise starts one.
MUST_USE bool shard_writer_claim(ShardWriter *writer, ShardManifest manifest, Error *error);

// ---- append.c

// Creating an entry with a sync makes the names of those before it durable too.
static inline uint64_t shard_writer_durable_through(const ShardWriter *writer) {
    const MemTable *rows = &writer->memtable;
    return size_max(writer->durable_through, size_max(rows->after, rows->synced_through));
}

// What a commit has read of a shard.
typedef struct {
    uint64_t read_to; // the rows up to this position
    bool (*is_touched_by)(void *context, const Batch *rows);
    void *context;
} ShardGuard;

// One batch on its way to becoming an entry.
typedef struct {
    ShardWriter *writer;
    Batch *batch;      // the MemTable takes it over if it can
    ShardGuard *guard; // or NULL
    WalLabel label;
} Append;

// ERROR_CONFLICT if the MemTable has later rows that touch the guard, or if such rows may have been
// flushed. Otherwise the guard has now read that far.
MUST_USE bool shard_writer_check_unchanged(ShardWriter *writer, ShardGuard *guard, Error *error);

// Writes and syncs the file that the batch's entry will probably have; see store_stage.
void shard_writer_stage(ShardWriter *writer, const Batch *batch);

// Writes to different shards of one store. It sets `wrote` if any entry may have been written.
// A free position proves nothing once flushed entries have been deleted, so the rows count only if
// the shards are still ours afterwards, which the caller must check. With `unlocks`, the store's
// lock goes as soon as other writers can see the entries.
MUST_USE bool shard_writers_append(Append *appends, size_t count, bool sync, bool unlocks,
                                   bool *wrote, Error *error);

// ---- flush.c

// Makes one SSTable, which in a shard that others have joined may not have all the rows. Leaves the
// generation 0 if there was nothing to flush, or if another writer has done it.
// ERROR_SCHEMA_CHANGED means that rows were written under a newer version than that of the rules.
MUST_USE bool shard_writer_flush(ShardWriter *writer, FlushedSstable *flushed, Error *error);
// Makes sure that no replay will skip a row of a shard that we hold. Raises its next generation if
// readers would take that for compacted. Flushes first if it must be raised, or if the entries that
// we took over name no generation or one that is used up.
// With `sync` it also flushes if that spares syncing a long run of entries.
MUST_USE bool shard_writer_pass_mark(ShardWriter *writer, bool sync, Error *error);

// Flushes first if these rows would give the MemTable more values than a dictionary's index holds,
// since Lance could neither replay it nor scan its SSTable. Any `guard` sees the rows before they
// go.
MUST_USE bool shard_writer_make_room(ShardWriter *writer, const Batch *rows, ShardGuard *guard,
                                     Error *error);
