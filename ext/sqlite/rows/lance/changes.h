// What a table remembers in order to change rows. SQLite first scans for the rows of an UPDATE or
// DELETE, and then names each by its rowid alone, so a row is noted when its rowid is asked for.
#pragma once

#include "sqlite/rows/lance/probe.h"
#include "sqlite/rows/lance/reading.h"

typedef struct {
    uint32_t key; // its number in `keys`
    bool is_committed;
    bool has_shard; // otherwise it is a row of the base table that the writer can route
    bool was_in_shard;
    bool is_gone; // this statement has deleted it, or changed its key
    ShardId shard;
    uint64_t digest;
} NotedRow;

struct Changes {
    // Of the latest UPDATE or DELETE.
    Reading *reading;
    KeySet rowids;
    VECTOR(NotedRow) rows; // by their numbers in `rowids`
    KeyList keys;
    KeySet overwritten; // keys whose rows UPDATE OR REPLACE has replaced

    // INSERTs that must look for their keys share one state, until a statement reads a newer one
    // or the transaction ends.
    Reading *insert_reading;

    Probe probe;
    Value *row, *tombstone; // as the writer takes them
    Arena row_memory;
};

// The table's, made if need be. NULL on failure.
MUST_USE Changes *changes_of(LanceTable *table, Error *error);
void changes_forget(LanceTable *table);
// The next INSERT that looks for its key reads storage afresh.
void changes_forget_insert_reading(LanceTable *table);

// The cursor's merge must have all columns.
MUST_USE bool changes_note_row(Reading *reading, const MergeCursor *at, int64_t rowid,
                               Error *error);
MUST_USE NotedRow *changes_find_row(Changes *changes, int64_t rowid, Error *error);
