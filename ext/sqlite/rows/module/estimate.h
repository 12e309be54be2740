// Tells SQLite's planner how many rows a table has.
#pragma once

#include "sqlite/rows/module/plan.h"

// A plan is first costed for a table of so many rows, whose scan costs as much.
#define ASSUMED_ROWS 1e6

// Scales those costs to the table. `join_column` is that of a term which may be a join's, or -1.
void estimate_scale(LanceTable *table, sqlite3_index_info *query, int join_column);
