// The terms of a WHERE that become conditions. SQLite tests each row again, so one is left out
// wherever an affinity or a collation that we are not told of could let other rows pass.
//
// The exception is a uint64, which is an INTEGER or, above 2^63-1, TEXT. An affinity would turn one
// into the other wherever SQLite stores it, so its column has none, and SQLite then takes 5 and '5'
// for different. The terms on such a column are therefore ours alone to test, as numbers.
#pragma once

#include "columnar/condition/condition.h"
#include "sqlite/rows/module/plan.h"

// A zeroed one has none.
typedef struct {
    Conditions conditions;
    VECTOR(Value) operands;
    Arena operand_memory;
    bool knows_functions, has_own_like, has_own_glob; // SQLite's own
} Terms;

// Adds them to a plan that is otherwise complete. A look-up of keys takes only those of a uint64.
// Returns SQLite's code.
int terms_plan(const LanceTable *table, sqlite3_index_info *query, PlanKind kind, bool is_join);

typedef struct {
    const char *plan;
    sqlite3_value **arguments;
    const size_t *positions; // of the declared columns in the schema that is read
    bool knows_lists;        // as doubts_check says
    bool only_needed;        // for a search of a join, where few rows come
    ViewCache *cache;
} TermSource;

// Replaces the conditions, from what xFilter is given.
MUST_USE bool terms_read(Terms *terms, LanceTable *table, TermSource source, Error *error);
void terms_free(Terms *terms);

static inline const Conditions *terms_conditions(const Terms *terms) {
    return terms->conditions.all.count ? &terms->conditions : NULL;
}

// Whether the collation BINARY orders text as its bytes in UTF-8 do.
bool table_orders_text_by_bytes(LanceTable *table);
