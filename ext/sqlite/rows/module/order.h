// The ORDER BY, GROUP BY and OFFSET that we take over. An order is always given whole, whatever
// SQLite has said of a limit, which tells only how many rows to have ready first.
#pragma once

#include "columnar/condition/order.h"
#include "sqlite/rows/module/plan.h"

enum {
    MOST_ORDER_TERMS = 8
};

typedef struct {
    OrderTerm terms[MOST_ORDER_TERMS]; // by the columns of the schema that is read
    size_t term_count;
    bool has_few_values; // as it seemed
    size_t first_rows;   // that are likely to be all that is asked for; 0 if those are many

    // Without terms: so many rows are not needed. Unless `is_offset_ours`, SQLite steps over them.
    uint64_t offset;
    bool is_offset_ours;
} Order;

// Adds them to a plan that has its terms. Returns SQLite's code.
int order_plan(LanceTable *table, sqlite3_index_info *query, PlanKind kind);
// From what xFilter is given. `positions` are those of the declared columns.
void order_read(Order *order, const char *plan, sqlite3_value **arguments, const size_t *positions);
