// The rows that an UPDATE or DELETE may come for. SQLite first scans for all of them, and then
// names each by its rowid alone, so a row is noted when its rowid is asked for. Without MemWAL that
// is all that a DELETE needs, and keys play no part.
#pragma once

#include "memwal/session/cursor.h"

#define NO_VALUES UINT32_MAX

typedef struct {
    uint32_t key;    // its number in `keys`
    uint32_t values; // its row in `values`, or NO_VALUES
    bool in_files;   // of the base table or an SSTable, where a key can come twice
    bool was_in_shard;
    bool has_shard; // otherwise it is a row of the base table that the writer can route
    bool is_gone;   // the statement has deleted it, or changed its key
    ShardId shard;
} NotedRow;

// What is known of the key of some noted rows.
typedef struct {
    uint32_t copies;  // rows that one part has of it, once they have been counted
    uint32_t noted;   // rows of it among the noted ones
    uint32_t deleted; // of its copies
    bool is_overwritten;
} NotedKey;

// A zeroed one is empty.
typedef struct {
    Reading *reading;   // the latest that a row came from; all are of one version of the base table
    Snapshot *snapshot; // whose schema the batches have
    uint64_t mark;      // the session's, when the rows were read
    uint64_t passed_limit; // 0, or the limit for whose sake all rows were forgotten
    KeySet rowids;
    VECTOR(NotedRow) rows; // by their numbers in `rowids`
    KeyList keys;
    VECTOR(NotedKey) key_facts; // by their numbers in `keys`
    Batch values;
} NotedRows;

void noted_free(NotedRows *noted);

// The cursor's merge has the columns that noted_want_columns asks for, and all if `with_values`.
// Once the rows are too many for a transaction of `limit` bytes, it keeps none. Only noted_find
// then fails, since a query may ask for rowids too.
MUST_USE bool noted_add(NotedRows *noted, const SessionCursor *cursor, int64_t rowid,
                        bool with_values, uint64_t limit, Error *error);
void noted_want_columns(const Reading *reading, bool *wanted);

// NULL on failure.
MUST_USE NotedRow *noted_find(NotedRows *noted, int64_t rowid, Error *error);

// Fills in the `copies` of each key.
MUST_USE bool noted_count_copies(NotedRows *noted, Error *error);
