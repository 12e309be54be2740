// The shards that one writer has claimed, and those that its current work has touched. Finishing
// that work costs what was touched, however many are held.
#pragma once

#include "memwal/writer/shard/shard_writer.h"

typedef enum {
    LOAD_BYTES,
    LOAD_ROWS,
    LOAD_BATCHES,
    LOAD_KINDS
} LoadKind;

typedef struct {
    ShardWriter writer;
    Batch pending; // the open transaction's rows
    size_t pending_bytes;
    size_t dropped_bytes; // of rows that were rolled back, whose memory the batch still holds
    ShardGuard guard;     // in a commit with a condition
    bool is_touched;
    uint64_t load[LOAD_KINDS]; // of its MemTable, as the set last counted it
} OpenShard;

typedef VECTOR(OpenShard *) OpenShards;

typedef struct {
    Store *store;
    const WriteRules *rules;
    OpenShards all;     // in the order of their ids
    OpenShards touched; // in the order of their first touch
    uint64_t revision;  // rises when shards stop being touched
    uint64_t load[LOAD_KINDS];
    bool needs_review; // some MemTable may trail its WAL, or have too many batches
} ShardSet;

// Finds the shard or adds it unclaimed, and counts it as touched.
MUST_USE OpenShard *shard_set_touch(ShardSet *set, ShardId id, Error *error);
// Whether it is claimed and not known to be lost.
bool shard_set_holds(const ShardSet *set, ShardId id);

// Call after a change to the MemTable of a shard that is not touched.
void shard_set_recount(ShardSet *set, OpenShard *shard);
// Ends the current work: drops the pending rows, and the shards that are not claimed.
void shard_set_tidy(ShardSet *set);
// What of that frees the most memory, for one shard, while others are in use.
void shard_set_drop_unheld_rows(ShardSet *set, ShardId id);

// Both tidy, and free every MemTable.
void shard_set_drop_memtables(ShardSet *set);
void shard_set_drop_claims(ShardSet *set);
void shard_set_free(ShardSet *set);

// Points every batch at a schema that differs from its own in nothing but metadata.
void shard_set_rebind(ShardSet *set, const Schema *schema);
// Call before that for a schema with more columns. Pending rows get NULL there, and the MemTables
// are freed, since others' entries may have values. After a lack of memory, only tidy.
MUST_USE bool shard_set_widen(ShardSet *set, const Schema *schema);
