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
    size_t column;  // PLAN_BY_COLUMN
    uint32_t lists; // a bit for each argument that is a whole IN list
} Plan;

static inline bool plan_has_list(const Plan *plan, size_t argument) {
    return plan->lists >> argument & 1;
}

// In SQLite's mask, the last bit stands for that column and all after it.
static inline uint64_t plan_bit_of_column(size_t column) {
    return UINT64_C(1) << size_min(column, 63);
}

int lance_best_index(sqlite3_vtab *vtab, sqlite3_index_info *query);
// From what xFilter is given.
Plan plan_read(int number, const char *text);
