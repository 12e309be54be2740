// The inside of a Writer. Each file uses only those before it: pending.c keeps the transaction's
// rows, refresh.c follows the base table, and then come commit.c, the flushes and writer.c.
#pragma once

#include "memwal/writer/router.h"
#include "memwal/writer/waves.h"
#include "memwal/writer/writer.h"
#include "table/watch.h"

// Consecutive pending rows of one shard.
typedef struct {
    OpenShard *shard;
    size_t row_count;
} PendingRun;

typedef struct {
    VECTOR(PendingRun) runs;
    KeyMoves moves;
    size_t row_count;
    size_t byte_count;
    size_t batch_overhead; // bytes
    // Where rows go that give neither hidden column, if no value decides that; NULL until one has.
    OpenShard *plain_shard;
    bool needs_sync; // some row came with the option to sync
} Pending;

struct Writer {
    Store *store;
    WriteRules rules; // its schema is NULL until the first refresh
    TableWatch watch;
    Instant verified_at;   // when the rules and the claims were last found to hold
    WriterOptions options; // of the latest row
    ShardSet shards;
    Router router;
    bool flush_owed; // an automatic flush failed

    Pending pending;
    uint64_t rows_done; // rows of earlier commits, so that a mark never means two things
    uint64_t rollbacks;
};

// Drops every pending row, and the shards that were only looked at.
void pending_drop(Writer *writer);

// Loads the table's latest version. If that changes how rows are written while some are pending,
// they are dropped and it fails, so only a commit may call it then.
MUST_USE bool writer_refresh(Writer *writer, Error *error);
// Fails unless the shards are still ours.
MUST_USE bool writer_verify_claims(Writer *writer, OpenShard *const *shards, size_t count,
                                   Error *error);
// The same, and refreshes if the table has a new version, which may free the shards.
MUST_USE bool writer_verify(Writer *writer, OpenShard *const *shards, size_t count, Error *error);
// Whether to verify ahead of a write as well as after it.
bool writer_should_look_first(const Writer *writer);

// Makes at most one SSTable, of a shard that we hold. It may refresh.
MUST_USE bool writer_flush_shard(Writer *writer, ShardId id, FlushedSstable *flushed, Error *error);
// Flushes until the MemTables are within their limits, and otherwise leaves a flush owed.
MUST_USE bool writer_flush_excess(Writer *writer, Error *error);
