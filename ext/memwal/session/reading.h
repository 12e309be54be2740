// A view that cursors and guards share, with the merges that they are not using just now. It is
// counted.
#pragma once

#include "memwal/view/merge.h"

// A bound on the keys of the view and of the transaction, while the writer has this mark and
// revision.
typedef struct {
    uint64_t mark, revision;
    int64_t highest;
} KeyCeiling;

typedef struct {
    size_t references;
    View view;
    VECTOR(Merge *) idle; // so that a correlated subquery finds its files open
    bool has_sought_by_column;
    uint64_t followed_mark; // the writer's, when its rows were last laid over the view
    KeyCeiling ceiling;
} Reading;

// As view_open. It has one reference, or is NULL.
MUST_USE Reading *reading_open(Store *store, const char *at, ViewKind kind, const KeyList *keys,
                               ViewCache **cache, Error *error);
// Makes `*holder`, which may be NULL, hold `reading`, which may be NULL too.
void reading_hold(Reading **holder, Reading *reading);

// NULL on failure. Give it back after use; that takes NULL too.
MUST_USE Merge *reading_take_merge(Reading *reading, MergeShape shape, Error *error);
// The same for a merge that is like one of this shape, but has only the columns of the conditions.
MUST_USE Merge *reading_take_tester(Reading *reading, MergeShape shape,
                                    const Conditions *conditions, Error *error);
void reading_give_back(Reading *reading, Merge *merge);
// Frees the idle merges.
void reading_rest(Reading *reading);

// Gives the finder for a look-up in a column, or NULL where a scan must do, or does better because
// the reader `may_stop` before its end.
MUST_USE bool reading_choose_finder(Reading *reading, ViewKind kind, size_t column, bool may_stop,
                                    const ColumnFinder **finder, Error *error);
