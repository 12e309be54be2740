// Everything that one connection writes to one table: its claims, MemTables and open transaction.
// writer.c keeps the shards, writer_insert.c the transaction's rows, writer_commit.c puts them in
// the WAL and writer_flush.c decides what to flush.
#pragma once

#include "columnar/value/value.h"
#include "memwal/writer/shard_writer.h"

// A limit of 0 stands for the table's default.
typedef struct {
    bool has_shard;
    ShardId shard;
    uint64_t max_memtable_rows;
    uint64_t max_memtable_size;
    uint64_t max_transaction_size;
} WriterOptions;

typedef struct {
    ShardWriter *shard;
    size_t row_count;
} PendingRun;

typedef struct {
    Store *store;
    Target target;         // its schema is NULL until the first refresh
    Instant loaded_at;     // of the target
    Instant verified_at;   // when the target and the claims were last found to hold
    Buffer shards;         // ShardWriter *, in the order of their ids
    WriterOptions options; // of the latest transaction
    bool flush_owed;       // an automatic flush failed

    Buffer runs;        // PendingRun: where the pending rows went, in order
    uint64_t rows_done; // rows of earlier commits, so that a mark never means two things
    size_t pending_rows;
    size_t pending_bytes;
    Batch scratch;        // converts the values that decide where a row goes
    Buffer bucket_shards; // ShardWriter *, by bucket; filled as rows arrive
} Writer;

// Takes over the store, and does not use it yet.
void writer_init(Writer *writer, Store *store);
// Does not flush.
void writer_free(Writer *writer);
// Frees the MemTables. Claims stay as they are, held or lost.
void writer_rest(Writer *writer);

// Call before a row, with the schema that the row was made for. While rows are pending it only
// compares schemas; otherwise it looks at storage and retries a flush that is owed.
MUST_USE bool writer_begin(Writer *writer, const WalSchema *expected, const WriterOptions *options,
                           Error *error);

// `row` has a value for each column of the table, then the shard id and the tombstone. A row that
// is refused changes nothing.
MUST_USE bool writer_insert(Writer *writer, const Value *row, Error *error);

static inline uint64_t writer_mark(const Writer *writer) {
    return writer->rows_done + writer->pending_rows;
}

// Drops the rows that came after the mark; 0 drops all that are pending.
void writer_rollback(Writer *writer, uint64_t mark);

// Makes the pending rows durable, as one WAL entry for each shard. None is pending afterwards,
// whatever the outcome. It sets `wrote` if any may have been written, and otherwise leaves it.
MUST_USE bool writer_commit(Writer *writer, bool *wrote, Error *error);

// Flushes the largest MemTables until all of them together are within the limits.
MUST_USE bool writer_flush_excess(Writer *writer, Error *error);
// The same where nobody can be told of a failure: the next writer_begin tries again and reports it.
void writer_flush_after_commit(Writer *writer);

typedef enum {
    TAKE_NONE,
    TAKE_ONE,
    TAKE_ALL,
} Takeover;

// Flushes the shards that we hold, and those to take over where they have unflushed rows. It adds
// a Flushed to `entries` for each SSTable. One shard's failure does not stop the others.
MUST_USE bool writer_flush(Writer *writer, Takeover takeover, ShardId one, Buffer *entries,
                           Error *error);

// For the writer's own files.

static inline size_t writer_shard_count(const Writer *writer) {
    return BUFFER_COUNT(&writer->shards, ShardWriter *);
}

static inline ShardWriter *writer_shard_at(const Writer *writer, size_t index) {
    return BUFFER_ITEMS(&writer->shards, ShardWriter *)[index];
}

// Finds the shard's writer, or adds an unclaimed one.
MUST_USE ShardWriter *writer_shard(Writer *writer, ShardId id, Error *error);
// Drops every pending row, and the shards that were only looked at.
void writer_tidy(Writer *writer);

// Loads the table's latest version. If that changes how rows are written while some are pending,
// they are dropped and it fails, so only a commit may call it then.
MUST_USE bool writer_refresh(Writer *writer, Error *error);
// Fails unless the table's version allows writing as before, and the shards are still ours.
MUST_USE bool writer_verify(Writer *writer, ShardWriter *const *shards, size_t count, Error *error);
// Whether to verify ahead of a write as well as after it.
bool writer_should_look_first(const Writer *writer);
