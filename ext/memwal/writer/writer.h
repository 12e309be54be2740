// Everything that one connection writes to one table: its claims, MemTables and open transaction.
#pragma once

#include "memwal/wal/schema.h"
#include "memwal/writer/row.h"
#include "memwal/writer/shard/shard_writer.h"
#include "table/snapshot.h"
#include "util/vector.h"

typedef struct Writer Writer;

// A limit of 0 stands for the table's default.
typedef struct {
    bool has_shard;
    ShardId shard;
    bool skip_sync; // a commit need not survive a power cut
    uint64_t max_memtable_rows;
    uint64_t max_memtable_size;
    uint64_t max_transaction_size;
} WriterOptions;

static inline uint64_t transaction_size_limit(const WriterOptions *options) {
    return options->max_transaction_size ? options->max_transaction_size : GIB;
}

// ERROR_TRANSACTION_FULL. It is false.
bool fail_as_too_large(uint64_t limit, Error *error);

// Takes over the store, and does not use it yet. NULL, with the store closed, without memory.
Writer *writer_create(Store *store);
// Does not flush.
void writer_free(Writer *writer);
// It lives as long as the writer, and readers may use it.
Store *writer_store(const Writer *writer);
// Frees the MemTables, which the WAL can give back. Claims stay as they are, held or lost.
void writer_drop_memtables(Writer *writer);

// The table's latest version, also where we cannot write to it. The caller releases it.
MUST_USE bool writer_open_snapshot(Writer *writer, Snapshot **snapshot, Error *error);

// Fails unless rows of this schema could be written with these options. It writes nothing.
MUST_USE bool writer_check(Writer *writer, const WalSchema *schema, const WriterOptions *options,
                           Error *error);

// ---- The open transaction

// Call before a row, with the schema that the row was made for. While rows are pending it only
// compares schemas; otherwise it looks at storage and retries a flush that is owed.
MUST_USE bool writer_begin(Writer *writer, const WalSchema *schema, const WriterOptions *options,
                           Error *error);

// These three are for after writer_begin. The version is the one whose rules the writer follows.
Snapshot *writer_snapshot(const Writer *writer);
const WriterOptions *writer_options(const Writer *writer);
// Whether a row that names no shard might be routed to another than the one that has its key.
bool writer_may_misplace(const Writer *writer);

// Fills in what the row's hidden values say, and refuses a NULL where none may be.
MUST_USE bool writer_read_row(Writer *writer, Row *row, Error *error);
// Both take rows that were read so. One that is refused changes nothing.
MUST_USE bool writer_insert(Writer *writer, const Row *row, Error *error);
// Changes a key, whole or not at all. `row` reaches storage no later than `tombstone`, so a crash
// may leave both keys but never neither.
MUST_USE bool writer_move(Writer *writer, const Row *row, const Row *tombstone, Error *error);

// A quicker way for a row that gives neither hidden column and cannot be misplaced. Opening gives
// the columns that the row joins, or NULL if it must take the usual way. The caller adds each value
// in turn, by value_append_direct or else by converting it, and closes the row with the bytes that
// the former reported. A row that is not whole is dropped, and `error` stays as it is.
Column *writer_open_plain(Writer *writer);
MUST_USE bool writer_convert_plain(Writer *writer, size_t index, const Value *value, Error *error);
MUST_USE bool writer_close_plain(Writer *writer, bool is_whole, size_t bytes, Error *error);

// A place in the transaction to roll back to. No two rows of a writer have the same mark.
uint64_t writer_mark(const Writer *writer);
// The mark before the first pending row.
uint64_t writer_committed_mark(const Writer *writer);
// Drops the rows that came after the mark.
void writer_rollback_to(Writer *writer, uint64_t mark);
// Drops every pending row.
void writer_rollback(Writer *writer);

// A shard that a commit writes, and how far its WAL was read: 0 if there was no such shard.
typedef struct {
    ShardId id;
    uint64_t read_to;
} CommitTarget;

// What a commit rests on. The owner embeds this as its first member.
typedef struct CommitCondition CommitCondition;
struct CommitCondition {
    // Fails with ERROR_CONFLICT unless it holds, as long as the targets have no rows beyond the
    // positions that it fills in. If they have, it is asked again and must read them `afresh`.
    bool (*holds)(CommitCondition *condition, Snapshot *latest, CommitTarget *targets, size_t count,
                  bool afresh, Error *error);
    // Whether another writer's rows may be among those that were read.
    bool (*is_touched_by)(void *condition, const Batch *rows);
};

// Whether other writers have lately been writing where the pending rows go.
bool writer_has_company(const Writer *writer);
// Among such writers, does as much of a commit to one shard as can be done before the store's lock.
void writer_stage(Writer *writer);

// Makes the pending rows durable, as one WAL entry for each shard. None is pending afterwards,
// whatever the outcome. It sets `wrote` if any may have been written, and otherwise leaves it.
// `condition` may be NULL, and one that does not hold fails the commit before its first row. The
// store's lock may be given up as soon as the last entry has its place.
MUST_USE bool writer_commit(Writer *writer, CommitCondition *condition, bool *wrote, Error *error);

// ---- Reading the open transaction

bool writer_has_pending_rows(const Writer *writer);

// One shard's rows in the order they came, in the stored schema. The batch may be empty. It is
// borrowed until the next call that is not in this section, so a cursor copies what it needs.
typedef struct {
    ShardId shard;
    const Batch *batch;
} PendingRows;

size_t writer_pending_shard_count(const Writer *writer);
PendingRows writer_pending_rows(const Writer *writer, size_t index);
// Those of the shard that has the newest row, of which there must be one.
PendingRows writer_newest_rows(const Writer *writer);
// While this number stays the same, shards keep their indexes and batches only grow.
uint64_t writer_pending_revision(const Writer *writer);
// After writer_begin: fails unless rows of this schema fit those that it takes.
MUST_USE bool writer_check_schema(const Writer *writer, const WalSchema *schema, Error *error);

// ---- Flushing

typedef VECTOR(FlushedSstable) FlushedSstables;

typedef enum {
    TAKE_NONE,   // and if we hold no shard, the rows of one that is not shared are an error
    TAKE_SHARED, // the same, without a word about those rows
    TAKE_ONE,
    TAKE_ALL,
} Takeover;

// Flushes the shards that our writers share, and those to take over where they have unflushed rows.
// One shard's failure does not stop the others.
MUST_USE bool writer_flush(Writer *writer, Takeover takeover, ShardId one, FlushedSstables *flushed,
                           Error *error);

// Flushes the largest MemTables until all of them together are within the limits. Nobody can be
// told of a failure after a commit, so the next writer_begin tries again and reports it.
void writer_flush_after_commit(Writer *writer);
