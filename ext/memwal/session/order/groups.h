// Rows in the order of a column that has few values, by one scan for each of them. That takes no
// memory, and is several times faster than a sort.
#pragma once

#include "columnar/condition/order.h"
#include "memwal/session/reading.h"

enum {
    MOST_GROUPS = 24
};

typedef struct {
    OrderPlace place; // it owns its bytes
    Conditions conditions;
    Merge *merge;
} Group;

// A zeroed one has none. It must stay in place.
typedef struct {
    Group all[MOST_GROUPS + 1];
    size_t count, next;
} Groups;

// Leaves it zeroed.
void groups_free(Groups *groups);

// Whether a sample of the base table promises that this pays. It says no after an error.
bool groups_seem_few(Snapshot *base, size_t column);

// Leaves none, and `*are_few` false, where there are too many. Otherwise each has been started, so
// that rows which are laid over the view later show in none. The reading must outlive them.
MUST_USE bool groups_start(Groups *groups, Reading *reading, MergeShape shape, MergeRequest request,
                           OrderTerm term, bool *are_few, Error *error);
// As merge_cursor_find_row, for a cursor that has a merge of the same shape. That is replaced.
MUST_USE bool groups_find_row(Groups *groups, MergeCursor *at, Error *error);
