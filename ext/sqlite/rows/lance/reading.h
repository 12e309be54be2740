// The state of a table that one statement reads. All its cursors share it, so that a self-join is
// consistent and a correlated subquery, which opens a cursor for each row, does not start over.
#pragma once

#include "sqlite/rows/lance/table.h"

#define ALL_COLUMNS UINT64_MAX

typedef struct {
    uint64_t used_columns;         // a mask of the declared columns, like SQLite's colUsed
    const ColumnFinder *by_column; // NULL where look-ups go by the key
} MergeShape;

static inline bool merge_shape_equal(MergeShape a, MergeShape b) {
    return a.used_columns == b.used_columns && a.by_column == b.by_column;
}

typedef struct {
    MergeShape shape;
    Merge *merge;
} IdleMerge;

struct Reading {
    LanceTable *table;
    size_t references;
    size_t cursor_count;
    uint64_t statements; // stands for those that were running when it began

    bool is_open;
    View view;
    size_t *positions; // of each declared column, in the view's schema
    VECTOR(IdleMerge) idle;
    bool has_sought_by_column;
};

// Has one reference, and has read nothing yet. NULL without memory.
Reading *reading_create(LanceTable *table);
// Takes NULL too.
void reading_release(Reading *reading);

// The one that cursors of the running statement have, or NULL.
Reading *reading_of_statement(const LanceTable *table);
// For a cursor that is being opened: the reading of its statement, or NULL without memory.
Reading *reading_join(LanceTable *table);
void reading_leave(Reading *reading);

// Opens the view unless it is open, as view_open does with `keys`.
MUST_USE bool reading_open(Reading *reading, const KeyList *keys, Error *error);

// Gives the finder for a look-up in a declared column, or NULL where a scan must do, or does
// better.
MUST_USE bool reading_choose_finder(Reading *reading, size_t column, const ColumnFinder **finder,
                                    Error *error);

// NULL on failure. Give it back after use.
MUST_USE Merge *reading_take_merge(Reading *reading, MergeShape shape, Error *error);
void reading_give_back(Reading *reading, MergeShape shape, Merge *merge);
