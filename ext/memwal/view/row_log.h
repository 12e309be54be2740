// Rows in the order they came, with an index of their keys: a shard's unflushed WAL, or its part of
// a transaction. Only a rollback shortens a log, so a reader that remembers its length sees the
// same rows however long it takes. It is counted.
#pragma once

#include "columnar/key_list.h"
#include "columnar/row_source.h"

typedef struct RowLog RowLog;

// `stored` is the schema of WAL entries, and must outlive the log. NULL on failure.
MUST_USE RowLog *row_log_create(const Schema *stored, Error *error);
// Takes NULL too.
void row_log_release(RowLog *log);

// Copies the batch's rows from `first` on. After a failure the log must not grow again.
MUST_USE bool row_log_append(RowLog *log, const Batch *batch, size_t first, Error *error);

// Drops the rows from `count` on, which no holder may go on to read. Where the log would be mostly
// the keys of dropped rows, it lets go of it instead, and leaves NULL. Takes a NULL log too.
void row_log_truncate(RowLog **log, size_t count);

size_t row_log_count(const RowLog *log);
size_t row_log_memory(const RowLog *log);
// No row that the log has had is above it. INT64_MAX unless the key is one signed integer. Takes
// NULL too.
int64_t row_log_highest_key(const RowLog *log);

// The rows that a log had at some time. A zeroed one is empty.
typedef struct {
    RowLog *log;
    size_t count;
    // Tombstones in this range of rows are passed over, as if they had yet to be written.
    size_t unsure_from, unsure_to;
} LogPrefix;

// Lets go of what the prefix held, and takes all that `log`, which may be NULL, has now.
void log_prefix_set(LogPrefix *prefix, RowLog *log);
// A copy that holds the log too.
LogPrefix log_prefix_hold(LogPrefix prefix);
// Adds the rows of `more`. Unless `*is_own`, which it sets, others may read or extend the prefix's
// log, and it moves to a copy.
MUST_USE bool log_prefix_extend(LogPrefix *prefix, bool *is_own, LogPrefix more, Error *error);

// A source in the table's schema, with `tombstones`, in which a row that a later one replaced is
// `hidden`. With `keys` it gives only their rows, and of these only the newest unless
// `with_replaced`. The prefixes must be held, and the other arguments kept, until it is closed.
typedef struct {
    LogPrefix prefix;
    LogPrefix later; // rows that replace these too, though they are not given
    const Schema *table;
    const bool *wanted;
    const KeyList *keys;
    bool with_replaced;
} LogReading;

MUST_USE bool row_log_source(LogReading reading, RowSource **source, Error *error);
