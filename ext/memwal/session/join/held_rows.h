// A copy of a merge's rows, chained by a hash of some columns, so that a join finds its matches
// without decoding anything again. It is counted.
#pragma once

#include "columnar/value/match.h"
#include "memwal/view/merge.h"

#define HELD_ROW_OVERHEAD ((size_t)16) // its link and its buckets, which stay in memory

typedef struct HeldRows HeldRows;

typedef struct {
    Merge *merge; // any of the right shape; it is started and read to its end
    const Schema *schema;
    const bool *wanted; // it has the columns of the terms
    const MatchTerm *terms;
    size_t term_count;
    uint64_t seed;
    uint64_t expected_rows;
    size_t room;    // for rows in memory, in bytes
    bool may_spill; // the rest to a temporary file
} Holding;

// It has one reference. It is NULL, also on success, if the rows are too many.
MUST_USE bool held_rows_create(const Holding *holding, HeldRows **rows, Error *error);
// Makes `*holder`, which may be NULL, hold `rows`, which may be NULL too.
void held_rows_hold(HeldRows **holder, HeldRows *rows);
size_t held_rows_memory(const HeldRows *rows);

// Goes through the rows of one hash, and rarely others, in the order of the merge.
typedef struct {
    HeldRows *rows; // held; NULL while the cursor is not in use
    uint32_t tag, link;
} HeldCursor;

void held_cursor_start(HeldCursor *cursor, HeldRows *rows, uint64_t hash);
// Puts `at` on the next row alone, or at its end. Its merge gives only that row's part.
void held_cursor_next(HeldCursor *cursor, MergeCursor *at);
