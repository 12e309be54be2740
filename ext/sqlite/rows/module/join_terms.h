// The `=` terms of a join, by which rows that are held in memory can be found. SQLite tests each
// row again, so a search may find too much.
#pragma once

#include "memwal/session/join/joins.h"
#include "sqlite/rows/module/plan.h"

typedef struct {
    size_t column; // as declared
    size_t argument;
    bool takes_null; // it is an IS
} JoinTerm;

// A zeroed one has none.
typedef struct {
    const char *plan; // that they were read from
    JoinTerm all[MOST_JOIN_TERMS];
    size_t count;
} JoinTerms;

// Adds them to a plan that leaves all its tests to SQLite, if any may be that of a join. Gives
// their first column, or -1, and returns SQLite's code.
int join_terms_plan(const LanceTable *table, sqlite3_index_info *query, int *column);

// From what xFilter is given. `positions` are those of the declared columns in the snapshot. The
// search starts with its seed for a hash, and stays without terms if the values tell nothing.
MUST_USE bool join_terms_search(JoinTerms *terms, const LanceTable *table, const char *plan,
                                sqlite3_value **arguments, const size_t *positions,
                                JoinSearch *search, Error *error);
