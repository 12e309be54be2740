// Where a plan takes a column of `(a, b) IN (SELECT ...)`, SQLite tests our rows against each value
// under the column's own affinity and collation, and not under those of the IN. Not even a scan
// then finds 'A' for `'a' COLLATE NOCASE`, or '01' for 1. Only a plan without such terms does.
#pragma once

#include "sqlite/rows/module/plan.h"

// Before planning: makes those terms unusable, if the statement is being planned again for that.
void doubts_hide_terms(const LanceTable *table, sqlite3_index_info *query);
// After it: notes those that were taken, and the lists of text. Returns SQLite's code.
int doubts_plan(const LanceTable *table, sqlite3_index_info *query);

// From what xFilter is given. Fails with ERROR_WRONG_PLAN if the plan could lose rows, and clears
// `*knows_lists` if a list may be under a collation for which we cannot allow.
MUST_USE bool doubts_check(const LanceTable *table, const char *plan, sqlite3_value **arguments,
                           bool *knows_lists, Error *error);
