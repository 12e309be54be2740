// Turns `=` and IN into look-ups.
#pragma once

#include "sqlite/rows/module/table.h"

typedef enum {
    PLAN_SCAN,
    PLAN_BY_KEY,    // its arguments are the members of the key
    PLAN_BY_COLUMN, // it has one argument; of use only where all rows are in the base table
} PlanKind;

typedef struct {
    PlanKind kind;
    uint64_t used_columns;
    size_t column; // PLAN_BY_COLUMN
    // Each has a bit for each argument.
    uint32_t lists;    // it is a whole IN list
    uint32_t doubtful; // it may be one column of `(a, b) IN (...)`
} Plan;

static inline bool plan_has_list(const Plan *plan, size_t argument) {
    return plan->lists >> argument & 1;
}

// In SQLite's mask, the last bit stands for that column and all after it.
static inline uint64_t plan_bit_of_column(size_t column) {
    return UINT64_C(1) << size_min(column, 63);
}

bool plan_term_is_doubtful(sqlite3_index_info *query, int term);

int lance_best_index(sqlite3_vtab *vtab, sqlite3_index_info *query);
// From what xFilter is given.
Plan plan_read(int number, const char *text);
