// Takes the count from what the connection has last read, and reads only for what may be a join.
#include "sqlite/rows/module/estimate.h"

#include "sqlite/rows/module/access.h"

#include <math.h>

// A prepared statement keeps its plan while the table grows.
#define FEWEST_ROWS 256.0
// SQLite cannot be told of a cost that comes once, such as that of holding the rows. So a search
// without an index costs most of a scan, and SQLite turns the join around where that helps.
#define SHARE_OF_SCAN 0.6
#define COST_BY_INDEX 100.0

enum {
    ROWS_OF_MATCH = 10 // as SQLite assumes
};

// A term that cannot be used yet waits for another table.
static bool may_be_join(const sqlite3_index_info *query, int join_column) {
    for (int i = 0; i < query->nConstraint; i++)
        if (!query->aConstraint[i].usable)
            return true;
    return join_column >= 0;
}

// As SQLite assumes of a table of its own.
static double share_that_passes(const sqlite3_index_info *query) {
    double share = 1;
    for (int i = 0; i < query->nConstraint; i++) {
        int op = query->aConstraint[i].usable ? query->aConstraint[i].op : 0;
        if (op == SQLITE_INDEX_CONSTRAINT_EQ || op == SQLITE_INDEX_CONSTRAINT_IS ||
            op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE ||
            op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE)
            share /= 4;
    }
    return share;
}

// It rises a little faster than the rows, so that of two tables the smaller one is held.
static double cost_of_scan(double rows) {
    return rows * log2(rows) / log2(ASSUMED_ROWS);
}

void estimate_scale(LanceTable *table, sqlite3_index_info *query, int join_column) {
    if (query->idxNum == PLAN_BY_KEY)
        return;
    ViewCache *cache = access_cache(table, may_be_join(query, join_column));
    double rows = cache ? fmax((double)view_cache_estimate_rows(cache), FEWEST_ROWS) : ASSUMED_ROWS;
    query->estimatedCost *= cost_of_scan(rows) / ASSUMED_ROWS;
    if (query->idxNum != PLAN_BY_COLUMN)
        query->estimatedRows = (sqlite3_int64)ceil(fmin(rows, 0x1p62) * share_that_passes(query));
    if (join_column < 0)
        return;
    bool is_indexed =
        cache && base_table_has_btree(&cache->base, table->table.columns.fields[join_column].id);
    query->estimatedCost =
        fmin(query->estimatedCost, is_indexed ? COST_BY_INDEX : SHARE_OF_SCAN * cost_of_scan(rows));
    query->estimatedRows = ROWS_OF_MATCH;
}
