// One shard as one writer sees it. ownership.c checks that it is still ours, claim.c takes it,
// append.c adds entries to its WAL, and flush.c turns its MemTable into an SSTable.
#pragma once

#include "memwal/shard/publish.h"
#include "memwal/sstable/measure.h"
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
    CLAIM_LOST, // fenced; it is never taken back unasked, or two writers would evict each other
} Claim;

typedef struct {
    Store *store;
    const WriteRules *rules;
    Shard shard;
    bool must_exist; // the user named it, but the table's sharding would never lead to it
    Claim claim;
    uint64_t epoch;        // ours; once the claim is lost, our successor's
    ShardWatch watch;      // on the newest manifest that we know
    uint64_t generation;   // of the next SSTable
    bool beside_old_lance; // as the shard showed when we claimed it
    EntryTag tag;
    uint64_t last_position;   // of the WAL
    bool end_in_doubt;        // an append failed, and its entry may be there
    uint64_t durable_through; // entries above this may not have been synced
    MemTable memtable;        // may trail the WAL
} ShardWriter;

// ---- ownership.c

// Puts the shard's name before the error's message, and is false.
bool shard_writer_fail_within(const ShardWriter *writer, Error *error);
// Says that the claim is lost, and is false.
bool shard_writer_fail_fenced(const ShardWriter *writer, Error *error);
// Forgets the claim and the MemTable. Storage has no such thing as a release.
void shard_writer_release(ShardWriter *writer);

MUST_USE bool shard_writer_check_claimable(const ShardWriter *writer, const ShardManifest *manifest,
                                           Error *error);
// Reads the latest manifest, and fails unless the shard is still ours.
MUST_USE bool shard_writer_confirm(ShardWriter *writer, Arena *arena, ShardManifest *manifest,
                                   Error *error);
MUST_USE bool shard_writer_still_ours(ShardWriter *writer, Error *error);
// After a failure: if a WAL entry is missing or too new because we were fenced, says that. False.
bool shard_writer_blame_successor(ShardWriter *writer, Error *error);

// As shard_manifest_publish, and takes up the new manifest.
MUST_USE bool shard_writer_publish(ShardWriter *writer, const ShardManifest *previous,
                                   Pb__ShardManifest *next, Publication *outcome, Error *error);

// ---- claim.c

// The lowest generation that readers would not take for compacted.
uint64_t shard_writer_first_generation(const ShardWriter *writer);

// Loads the unflushed rows without writing anything, so that whatever would stop a claim is found
// before the current writer is evicted. The caller frees `tail`, which has the manifest to claim.
MUST_USE bool shard_writer_inspect(ShardWriter *writer, WalTail *tail, Error *error);
MUST_USE bool shard_writer_claim(ShardWriter *writer, ShardManifest manifest, Error *error);

// Makes `last_position` certain again after an append that may have worked.
MUST_USE bool shard_writer_find_end(ShardWriter *writer, Error *error);
// That, and replays what the MemTable lacks.
MUST_USE bool shard_writer_catch_up(ShardWriter *writer, Error *error);

// ---- append.c

// One batch on its way to becoming an entry.
typedef struct {
    ShardWriter *writer;
    Batch *batch;      // the MemTable takes it over if it can
    uint64_t *read_to; // NULL, or the position above which no other writer's rows may lie
} Append;

// ERROR_CONFLICT if the WAL has rows above `*read_to`, which it raises otherwise.
MUST_USE bool shard_writer_check_unchanged(ShardWriter *writer, uint64_t *read_to, Error *error);

// Writes to different shards of one store. It sets `wrote` if any entry may have been written.
// A free position proves nothing once flushed entries have been deleted, so the rows count only if
// the shards are still ours afterwards, which the caller must check.
MUST_USE bool shard_writers_append(Append *appends, size_t count, bool sync, bool *wrote,
                                   Error *error);

// ---- flush.c

// Leaves the generation 0 if there was nothing to flush.
MUST_USE bool shard_writer_flush(ShardWriter *writer, FlushedSstable *flushed, Error *error);
// Makes sure that no replay will skip a row of a shard that we hold. Raises its next generation if
// readers would take that for compacted. Flushes first if it must be raised, or if the entries that
// we took over name no generation or one that is used up.
MUST_USE bool shard_writer_pass_mark(ShardWriter *writer, Error *error);
