// Chooses among a scan, a look-up of the key and one of another column. It touches no storage.
#include "sqlite/rows/module/plan.h"

#include "columnar/value/collation.h"

// A scan is dear, since SQLite builds no index of its own on a virtual table, and so a join puts
// ours inside wherever it can look keys up. Another column may well have no index, and costs over
// half a scan so that SQLite never splits an OR for its sake.
#define COST_OF_SCAN 1e6
#define COST_BY_COLUMN 6e5
#define COST_BY_KEY 20.0

enum {
    ROWS_OF_SCAN = 1000000,
    ROWS_BY_COLUMN = 100,
    MOST_TERMS = 32 // beyond which SQLite does not tell IN from `=`
};

// A collation has a bearing on text alone, which includes the digits of a large uint64.
static bool keeps_keys_apart(const Field *field, const char *name) {
    const Collation *own = collation_of_type(&field->type);
    return (!own && field->type.kind != TYPE_STRING) || sqlite3_stricmp(name, "BINARY") == 0 ||
           (own && sqlite3_stricmp(name, own->name) == 0);
}

static bool is_equality(const Schema *columns, sqlite3_index_info *query, int index) {
    const struct sqlite3_index_constraint *term = &query->aConstraint[index];
    if (index >= MOST_TERMS || !term->usable || term->iColumn < 0 ||
        (size_t)term->iColumn >= columns->field_count)
        return false;
    const Field *field = &columns->fields[term->iColumn];
    return (term->op == SQLITE_INDEX_CONSTRAINT_EQ ||
            (term->op == SQLITE_INDEX_CONSTRAINT_IS && !field->nullable)) &&
           key_takes_type(&field->type) &&
           (field->storage == STORAGE_PLAIN || field->storage == STORAGE_DICTIONARY) &&
           keeps_keys_apart(field, sqlite3_vtab_collation(query, index));
}

// A plain `=` is better than an IN.
static int find_term(const Schema *columns, sqlite3_index_info *query, size_t member) {
    int found = -1;
    for (int i = 0; i < query->nConstraint; i++)
        if (query->aConstraint[i].iColumn == (int)key_position(columns, member) &&
            is_equality(columns, query, i) && (found < 0 || !sqlite3_vtab_in(query, i, -1)))
            found = i;
    return found;
}

// Every IN is taken whole. Where SQLite goes through one itself, it tests our rows against each
// value under the column's affinity and collation, and not under those of the IN.
static void pass_term(sqlite3_index_info *query, int term, size_t member, Plan *plan) {
    query->aConstraintUsage[term].argvIndex = (int)member + 1;
    plan->lists |= (uint32_t)(sqlite3_vtab_in(query, term, 1) != 0) << member;
}

static void plan_by_key(const Schema *columns, sqlite3_index_info *query, Plan *plan) {
    for (size_t member = 0; member < columns->key_count; member++)
        if (find_term(columns, query, member) < 0)
            return;
    plan->kind = PLAN_BY_KEY;
    for (size_t member = 0; member < columns->key_count; member++)
        pass_term(query, find_term(columns, query, member), member, plan);
}

// A value that is no literal may be that of a join.
static void plan_by_column(const Schema *columns, sqlite3_index_info *query, Plan *plan) {
    int found = -1;
    for (int i = 0; i < query->nConstraint; i++) {
        sqlite3_value *literal;
        if (is_equality(columns, query, i) &&
            (found < 0 || (!sqlite3_vtab_in(query, i, -1) &&
                           sqlite3_vtab_rhs_value(query, i, &literal) != SQLITE_OK)))
            found = i;
    }
    if (found < 0)
        return;
    plan->kind = PLAN_BY_COLUMN;
    plan->column = (size_t)query->aConstraint[found].iColumn;
    pass_term(query, found, 0, plan);
}

int lance_best_index(sqlite3_vtab *vtab, sqlite3_index_info *query) {
    static const double costs[] = {
        [PLAN_SCAN] = COST_OF_SCAN, [PLAN_BY_KEY] = COST_BY_KEY, [PLAN_BY_COLUMN] = COST_BY_COLUMN};
    static const int rows[] = {
        [PLAN_SCAN] = ROWS_OF_SCAN, [PLAN_BY_KEY] = 1, [PLAN_BY_COLUMN] = ROWS_BY_COLUMN};
    LanceTable *table = (LanceTable *)vtab;
    table->table.registry->planned = &table->table;
    Plan plan = {PLAN_SCAN};
    if (table->has_key)
        plan_by_key(&table->table.columns, query, &plan);
    if (plan.kind == PLAN_SCAN && (!table->has_key || table->kind == VIEW_BASE))
        plan_by_column(&table->table.columns, query, &plan);
    query->estimatedCost = costs[plan.kind];
    query->estimatedRows = rows[plan.kind];
    query->idxNum = (int)plan.kind;
    query->idxStr =
        sqlite3_mprintf("%llx %llx %x", query->colUsed, (sqlite3_uint64)plan.column, plan.lists);
    query->needToFreeIdxStr = true;
    return query->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

Plan plan_read(int number, const char *text) {
    char *rest;
    Plan plan = {(PlanKind)number, strtoull(text, &rest, 16)};
    plan.column = strtoull(rest, &rest, 16);
    plan.lists = (uint32_t)strtoul(rest, NULL, 16);
    return plan;
}
