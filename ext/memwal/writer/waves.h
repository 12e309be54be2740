// Orders the entries of a commit that changes keys. Shards are written independently, so the
// tombstone of an old key waits for a later wave than the row with the new key.
#pragma once

#include "memwal/writer/shard_set.h"

// Two pending rows, of the new key and of the old one.
typedef struct {
    OpenShard *to, *from;
    size_t row, tombstone; // in their batches
    uint64_t mark;         // the writer's, after both
} KeyMove;

typedef VECTOR(KeyMove) KeyMoves;

// One entry to be written.
typedef struct {
    OpenShard *shard;
    size_t wave;
    Batch part; // the rows of this wave; without columns if it has all of the shard's
} WaveEntry;

typedef VECTOR(WaveEntry) WaveEntries;

// Gives the entries for the pending rows of `shards`, by rising wave. Without moves there is one
// wave. The caller frees them whatever the outcome.
MUST_USE bool waves_plan(const OpenShards *shards, const KeyMoves *moves, WaveEntries *entries,
                         Error *error);
void waves_free(WaveEntries *entries);
