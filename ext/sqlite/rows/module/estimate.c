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

static bool has_index(const LanceTable *table, ViewCache *cache, size_t column) {
    const Pb__IndexSection *section;
    Error ignored;
    if ((table->kind != VIEW_BASE && cache->base.snapshot->mem_wal) ||
        !manifest_indices(&cache->base.snapshot->manifest, &section, &ignored))
        return false;
    for (size_t i = 0; i < section->n_indices; i++)
        if (index_is_btree(section->indices[i]) &&
            section->indices[i]->fields[0] == table->table.columns.fields[column].id)
            return true;
    return false;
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
        query->estimatedRows =
            (sqlite3_int64)ceil((double)query->estimatedRows * rows / ASSUMED_ROWS);
    if (join_column < 0)
        return;
    bool is_indexed =
        cache && query->idxNum == PLAN_BY_COLUMN && has_index(table, cache, (size_t)join_column);
    query->estimatedCost =
        fmin(query->estimatedCost, is_indexed ? COST_BY_INDEX : SHARE_OF_SCAN * cost_of_scan(rows));
    query->estimatedRows = ROWS_OF_MATCH;
}
