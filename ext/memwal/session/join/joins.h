// Notices that the same columns of a snapshot are searched again and again, as in a join or a
// correlated subquery, and holds the rows once that is cheaper than going on so.
#pragma once

#include "memwal/session/join/held_rows.h"
#include "memwal/session/reading.h"

enum {
    MOST_JOIN_TERMS = 8
};

// One search for the rows that may equal some values.
typedef struct {
    MatchTerm terms[MOST_JOIN_TERMS]; // none with MATCH_ANYTHING
    size_t term_count;
    uint64_t hash; // of the values, from the seed of the Joins
    bool scans;    // without held rows, it would read all of them
} JoinSearch;

typedef struct Join Join;

// A zeroed one has none.
typedef struct {
    VECTOR(Join *) all;
    uint64_t seed; // unknown to whoever chose the values
} Joins;

MUST_USE bool joins_seed(Joins *joins, uint64_t *seed, Error *error);

// Counts a search among the rows that the session has at `mark`. `*rows` is NULL unless they are
// held, and is borrowed.
MUST_USE bool joins_search(Joins *joins, Reading *reading, uint64_t mark, MergeShape shape,
                           const JoinSearch *search, HeldRows **rows, Error *error);

// Forgets those that have seen the session at this mark or a later one.
void joins_forget_from(Joins *joins, uint64_t mark);
