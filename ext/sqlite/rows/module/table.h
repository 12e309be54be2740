// One table of the module `lance`, which shows a Lance table as one of four views, or of
// `lance_memtable`, which shows its unflushed rows and takes INSERTs as they come.
#pragma once

#include "sqlite/rows/table.h"

// They follow the table's own columns. A lance_memtable has only those of the writer.
typedef enum {
    HIDDEN_SHARD_ID = ROW_SHARD_ID,
    HIDDEN_TOMBSTONE = ROW_TOMBSTONE,
    HIDDEN_SOURCE,
    HIDDEN_GENERATION,
    HIDDEN_COUNT
} HiddenColumn;

typedef struct {
    RowTable table;
    const char *at;
    ViewKind kind; // VIEW_UNFLUSHED for a lance_memtable
    bool packs_vectors;
    bool has_key;    // one that can be looked up
    bool is_in_utf8; // the connection is known to be

    Session *past; // with `at`; the connection keeps that of the latest version
    size_t cursor_count;
    Snapshot *matched; // while there are cursors: the last version found to have its columns
    size_t *positions; // of the declared columns in that version

    Value *values;     // room for a row
    bool *kept;        // and for the flags of an UPDATE
    size_t added_room; // in both, for the columns of added.h
} LanceTable;

static inline bool is_memtable(const LanceTable *table) {
    return table->kind == VIEW_UNFLUSHED;
}

static inline size_t hidden_count(const LanceTable *table) {
    return is_memtable(table) ? ROW_HIDDEN_COUNT : HIDDEN_COUNT;
}
