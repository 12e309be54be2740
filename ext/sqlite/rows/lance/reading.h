// The state of a table that one statement reads. All its cursors share it, so that a self-join is
// consistent and a correlated subquery, which opens a cursor for each row, does not start over.
#pragma once

#include "sqlite/rows/lance/table.h"

#define ALL_COLUMNS UINT64_MAX

typedef struct {
    uint64_t used_columns;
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
};

// Has one reference, and has read nothing yet. NULL without memory.
Reading *reading_create(LanceTable *table);
// Takes NULL too.
void reading_release(Reading *reading);

// For a cursor that is being opened: the reading of its statement, or NULL without memory.
Reading *reading_join(LanceTable *table);
void reading_leave(Reading *reading);

// Opens the view unless it is open, as view_open does with `keys`.
MUST_USE bool reading_open(Reading *reading, const KeyList *keys, Error *error);

// A merge of the declared columns in a mask like SQLite's colUsed, or NULL. Give it back after use.
MUST_USE Merge *reading_take_merge(Reading *reading, uint64_t used_columns, Error *error);
void reading_give_back(Reading *reading, uint64_t used_columns, Merge *merge);
