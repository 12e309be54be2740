// A row on its way into the WAL.
#pragma once

#include "columnar/key.h"
#include "columnar/value/value.h"
#include "memwal/layout.h"

// The values that follow those of the table's columns.
enum {
    ROW_SHARD_ID,
    ROW_TOMBSTONE,
    ROW_HIDDEN_COUNT
};

typedef enum {
    SHARD_ROUTED, // the table's sharding decides
    SHARD_NAMED,  // by the user, which must agree with the sharding
    SHARD_OF_KEY, // its key is known to lie there, whatever the sharding says
} ShardChoice;

// A row that was read, whose columns are copied byte for byte.
typedef struct {
    const Batch *batch;
    size_t row;
    const bool *columns; // a flag for each; NULL for none
} KeptValues;

typedef struct {
    const Value *values;
    KeptValues kept; // in place of some of those
    bool is_tombstone;
    ShardChoice choice;
    ShardId shard; // unless it is routed
} Row;

static inline bool row_keeps(const Row *row, size_t index) {
    return row->kept.columns && row->kept.columns[index];
}

static inline bool schema_is_key_column(const Schema *schema, size_t index) {
    const Pb__Field *message = schema->fields[index].message;
    return message && message->primary_key;
}

// ERROR_NULL_REFUSED for a NULL in the key, or in another column of `table` that takes none.
MUST_USE bool row_check_nulls(const Row *row, const Schema *table, Error *error);

// Both append to a column that has the type of the table's, and fail with ERROR_NULL_REFUSED or
// ERROR_MISFIT. A tombstone has no value but its key.
MUST_USE bool row_append_value(const Row *row, const Schema *table, size_t index, Column *column,
                               Error *error);
MUST_USE bool row_convert(const Value *value, const Schema *table, size_t index, Column *column,
                          Error *error);
