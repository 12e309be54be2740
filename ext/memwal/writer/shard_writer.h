// One shard as one writer sees it. shard_claim.c takes and checks ownership, and shard_flush.c
// turns the MemTable into an SSTable.
#pragma once

#include "memwal/sstable/measure.h"
#include "memwal/wal/wal.h"
#include "memwal/writer/target.h"

// Stands in an error's advice for the name of the SQL table, which this layer does not know.
#define TABLE_PLACEHOLDER "<table>"

typedef enum {
    CLAIM_NONE,
    CLAIM_HELD,
    CLAIM_LOST, // fenced; it is never taken back unasked, or two writers would evict each other
} Claim;

typedef struct {
    Store *store;
    const Target *target;
    Shard shard;
    Claim claim;
    uint64_t epoch;           // ours; once the claim is lost, our successor's
    uint64_t version;         // of the newest manifest that we know
    Watch watch;              // on that manifest
    uint64_t generation;      // of the next SSTable
    uint64_t last_position;   // of the WAL
    bool end_in_doubt;        // an append failed, and its entry may be there
    uint64_t durable_through; // entries above this may come from a writer that does not sync
    MemTable memtable;        // may trail the WAL

    Batch pending; // the open transaction's rows
    size_t pending_bytes;
    bool must_exist; // the user named it, but the table's sharding would never lead to it
} ShardWriter;

// Loads the unflushed rows without writing anything, so that whatever would stop a claim is found
// before the current writer is evicted. Give `manifest` to shard_writer_claim.
MUST_USE bool shard_writer_inspect(ShardWriter *writer, Arena *arena, ShardManifest *manifest,
                                   Error *error);
MUST_USE bool shard_writer_check_claimable(const ShardWriter *writer, const ShardManifest *manifest,
                                           Error *error);
MUST_USE bool shard_writer_claim(ShardWriter *writer, ShardManifest manifest, Error *error);

// Forgets the claim and the MemTable. Storage has no such thing as a release.
void shard_writer_release(ShardWriter *writer);
// Says that the claim is lost and how to go on, and is false.
bool shard_writer_fail_fenced(const ShardWriter *writer, Error *error);

// Reads the latest manifest, and fails unless the shard is still ours.
MUST_USE bool shard_writer_confirm(ShardWriter *writer, Arena *arena, ShardManifest *manifest,
                                   Error *error);
MUST_USE bool shard_writer_still_ours(ShardWriter *writer, Error *error);
// After a failure: if a WAL entry is missing because we were fenced, says that instead. False.
bool shard_writer_blame_successor(ShardWriter *writer, Error *error);

// Puts `next` after the manifest that it is based on. ERROR_TAKEN if another got there first.
MUST_USE bool shard_writer_publish(ShardWriter *writer, const ShardManifest *previous,
                                   Pb__ShardManifest *next, Error *error);

// Replays what the MemTable lacks.
MUST_USE bool shard_writer_catch_up(ShardWriter *writer, Error *error);

// A generation of 0 means that there was nothing to flush.
typedef struct {
    ShardId shard;
    uint64_t generation;
    ShardKey path;
    Measurement sizes;
} Flushed;

MUST_USE bool shard_writer_flush(ShardWriter *writer, Flushed *flushed, Error *error);
