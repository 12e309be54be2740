// Whether two views of a table show the same committed rows. A flush or a compaction moves rows and
// changes none, so it is the rows themselves that are compared.
#pragma once

#include "memwal/session/reading.h"

// What was learnt about some keys, or about all.
typedef enum {
    LEARNT_ROWS,
    LEARNT_ALIKE,   // the rows of a loose list
    LEARNT_ABSENCE, // that no part has a row or a tombstone of them
    LEARNT_SHARDS,  // which shards have them
    LEARNT_KINDS
} Learnt;

typedef struct {
    Learnt learnt;
    MergeShape shape; // without a column to look up by
    KeyList *keys;    // NULL for all rows
    // 0, or in a table without MemWAL, 1 + the position of the column whose values those are.
    size_t keys_column;
} Comparison;

// Clears `*same` also where it cannot be told, because files of `then` are gone.
MUST_USE bool readings_compare(Reading *then, Reading *now, Comparison what, bool *same,
                               Error *error);
