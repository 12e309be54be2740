// Turns `=` and IN into look-ups.
#pragma once

#include "sqlite/rows/lance/table.h"

#define NO_LIST SIZE_MAX

typedef enum {
    PLAN_SCAN,
    PLAN_BY_KEY,    // its arguments are the members of the key
    PLAN_BY_COLUMN, // it has one argument; of use only where all rows are in the base table
} PlanKind;

typedef struct {
    PlanKind kind;
    uint64_t used_columns;
    size_t column; // PLAN_BY_COLUMN
    size_t listed; // the argument that is a whole IN list, or NO_LIST
} Plan;

int lance_best_index(sqlite3_vtab *vtab, sqlite3_index_info *query);
// From what xFilter is given.
Plan plan_read(int number, const char *text);
