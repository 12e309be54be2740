// Rows in the order they came, with an index of their keys: a shard's unflushed WAL, or its part of
// a transaction. A log only grows, so a reader that remembers its length sees the same rows however
// long it takes. It is counted.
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

size_t row_log_count(const RowLog *log);
size_t row_log_memory(const RowLog *log);

// The rows that a log had at some time. A zeroed one is empty.
typedef struct {
    RowLog *log;
    size_t count;
} LogPrefix;

// Lets go of what the prefix held, and takes all that `log`, which may be NULL, has now.
void log_prefix_set(LogPrefix *prefix, RowLog *log);

bool log_prefix_has_key(LogPrefix prefix, Bytes key);

// A source in the table's schema, with `tombstones`, in which a row that a later one replaced is
// `hidden`. With `keys` it gives only their rows, and of these only the newest unless
// `with_replaced`. The prefix must be held, and the other arguments kept, until it is closed.
typedef struct {
    LogPrefix prefix;
    const Schema *table;
    const bool *wanted;
    const KeyList *keys;
    bool with_replaced;
} LogReading;

MUST_USE bool row_log_source(LogReading reading, RowSource **source, Error *error);
