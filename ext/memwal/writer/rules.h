// What one version of a base table asks of those who write to its shards.
#pragma once

#include "memwal/mem_wal_index.h"
#include "memwal/shard/sharding.h"
#include "memwal/wal/schema.h"
#include "table/snapshot.h"

enum {
    // Where a look at the table costs a round trip, a stream of commits relies on one for so long.
    TRUSTED_SECONDS = 1
};

typedef struct {
    Snapshot *snapshot;
    MemWalIndex index;
    WalSchema *schema;
    Sharding sharding;

    // The table's limits on a MemTable, or else Lance's.
    uint64_t max_rows;
    uint64_t max_bytes;
    uint64_t max_batches;
} WriteRules;

// Refuses a table where Lance could not use our rows, or would silently miss them. The rules retain
// the snapshot, and the caller frees them whatever the outcome.
MUST_USE bool write_rules_read(Snapshot *snapshot, WriteRules *rules, Error *error);
void write_rules_free(WriteRules *rules);

// Whether every row would go to the same shard under both.
bool write_rules_have_same_shards(const WriteRules *rules, const WriteRules *other);
