// Decides where taking an order over pays, and notes it in the plan's text.
#include "sqlite/rows/module/order.h"

#include "memwal/session/order/groups.h"
#include "sqlite/rows/module/access.h"
#include "sqlite/rows/module/terms.h"

#define ORDER_MARK '^'

enum {
    // Earlier releases offer the OFFSET of a whole UNION ALL to each of its parts.
    FIRST_SQLITE_WITH_SOUND_OFFSET = 3046000,
    LEAST_OFFSET = 4096, // that is worth a second merge
    MOST_FIRST_ROWS = 100000,
    SPARE_FIRST_ROWS = 4, // for those that SQLite rejects, as under `(a, b) > (?, ?)`
    ROWS_FOR_EXTREME = 16
};

// What the plan has made of the terms.
typedef struct {
    int limit, offset;  // their places, or -1
    int count, passed;  // of the others, and of the arguments
    bool are_all_taken; // as conditions
    bool may_repeat;    // one may be that of a join, which has a better way
    uint64_t columns;
} Survey;

static Survey survey_terms(sqlite3_index_info *query) {
    Survey survey = {-1, -1, .are_all_taken = true};
    for (int i = 0; i < query->nConstraint; i++) {
        const struct sqlite3_index_constraint *term = &query->aConstraint[i];
        bool is_passed = query->aConstraintUsage[i].argvIndex > 0;
        sqlite3_value *literal;
        if (term->op == SQLITE_INDEX_CONSTRAINT_LIMIT) {
            survey.limit = term->usable ? i : -1;
        } else if (term->op == SQLITE_INDEX_CONSTRAINT_OFFSET) {
            survey.offset = term->usable ? i : -1;
        } else {
            survey.count++;
            survey.passed += is_passed;
            survey.are_all_taken &= is_passed;
            survey.columns |= plan_bit_of_column((size_t)term->iColumn);
            survey.may_repeat |=
                !term->usable || ((term->op == SQLITE_INDEX_CONSTRAINT_EQ ||
                                   term->op == SQLITE_INDEX_CONSTRAINT_IS) &&
                                  !sqlite3_vtab_in(query, i, -1) &&
                                  sqlite3_vtab_rhs_value(query, i, &literal) != SQLITE_OK);
        }
    }
    return survey;
}

// SQLite offers an order only under the collations that the columns are declared with.
static bool can_order(LanceTable *table, const sqlite3_index_info *query) {
    const Schema *columns = &table->table.columns;
    bool has_text = false;
    for (int i = 0; i < query->nOrderBy; i++) {
        size_t column = (size_t)query->aOrderBy[i].iColumn;
        if (i == MOST_ORDER_TERMS || column >= columns->field_count ||
            !(field_has_ranks(&columns->fields[column]) ||
              field_has_bytes(&columns->fields[column])))
            return false;
        has_text |= columns->fields[column].type.kind == TYPE_STRING;
    }
    return !has_text || table_orders_text_by_bytes(table);
}

static bool has_few_values(LanceTable *table, const Field *declared) {
    ViewCache *cache = declared->type.kind == TYPE_DECIMAL ? NULL : access_cache(table, true);
    const Schema *schema = cache ? &cache->base.snapshot->schema : NULL;
    const Field *field = schema ? schema_find_by_id(schema, declared->id) : NULL;
    return field && field->message->parent_id == -1 &&
           strcmp(field->logical_type, declared->logical_type) == 0 &&
           groups_seem_few(cache->base.snapshot, (size_t)(field - schema->fields));
}

// `max(a)` comes as an order without a limit, and so does `min(a)` where there can be no NULL. A
// term that we are not shown would have us sort all rows for it. A column that nothing else
// explains gives that away.
static bool seems_extreme(const LanceTable *table, const sqlite3_index_info *query, Survey survey) {
    const Schema *columns = &table->table.columns;
    size_t column = (size_t)query->aOrderBy->iColumn;
    return query->nOrderBy == 1 && column < columns->field_count &&
           (query->aOrderBy->desc || !columns->fields[column].nullable) &&
           !(query->colUsed & ~(survey.columns | plan_bit_of_column(column)));
}

static int pass(sqlite3_index_info *query, int term, Survey *survey) {
    if (term < 0)
        return -1;
    query->aConstraintUsage[term].argvIndex = ++survey->passed;
    return survey->passed - 1;
}

int order_plan(LanceTable *table, sqlite3_index_info *query, PlanKind kind) {
    Survey survey = survey_terms(query);
    if (kind == PLAN_BY_KEY || is_memtable(table) || survey.may_repeat)
        return SQLITE_OK;
    bool has_few = false, skips = false;
    if (!query->nOrderBy) {
        if (survey.count || survey.offset < 0)
            return SQLITE_OK;
        // An ORDER BY of 64 columns is kept from us, and its OFFSET is not.
        skips = sqlite3_libversion_number() >= FIRST_SQLITE_WITH_SOUND_OFFSET &&
                !(query->colUsed & plan_bit_of_column(SIZE_MAX));
        query->aConstraintUsage[survey.offset].omit = skips;
    } else if (sqlite3_vtab_distinct(query) == 0 && survey.are_all_taken &&
               (survey.limit >= 0 || seems_extreme(table, query, survey))) {
        query->orderByConsumed = can_order(table, query);
    } else if (sqlite3_vtab_distinct(query) <= 1 && query->nOrderBy == 1 && survey.limit < 0) {
        query->orderByConsumed = has_few =
            can_order(table, query) &&
            has_few_values(table, &table->table.columns.fields[query->aOrderBy->iColumn]);
    }
    if (query->nOrderBy && !query->orderByConsumed)
        return SQLITE_OK;
    int limit = pass(query, survey.limit, &survey), offset = pass(query, survey.offset, &survey);
    query->idxStr = sqlite3_mprintf("%z%c%d %d %d %d %d", query->idxStr, ORDER_MARK, limit, offset,
                                    skips, has_few, query->nOrderBy);
    for (int i = 0; query->idxStr && i < query->nOrderBy; i++)
        query->idxStr = sqlite3_mprintf("%z %d %d", query->idxStr, query->aOrderBy[i].iColumn,
                                        query->aOrderBy[i].desc);
    return query->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

void order_read(Order *order, const char *plan, sqlite3_value **arguments,
                const size_t *positions) {
    char *rest = strchr(plan, ORDER_MARK);
    order->term_count = order->offset = 0;
    if (!rest)
        return;
    long limit_at = strtol(rest + 1, &rest, 10), offset_at = strtol(rest, &rest, 10);
    int64_t limit = limit_at < 0 ? ROWS_FOR_EXTREME : sqlite3_value_int64(arguments[limit_at]);
    int64_t offset = offset_at < 0 ? 0 : sqlite3_value_int64(arguments[offset_at]);
    order->is_offset_ours = strtol(rest, &rest, 10);
    order->has_few_values = strtol(rest, &rest, 10);
    order->term_count = strtoul(rest, &rest, 10);
    for (OrderTerm *term = order->terms; term < order->terms + order->term_count; term++) {
        term->column = positions[strtoul(rest, &rest, 10)];
        term->descends = strtol(rest, &rest, 10);
    }
    offset = offset < 0 ? 0 : offset;
    if (!order->term_count && (order->is_offset_ours || offset >= LEAST_OFFSET))
        order->offset = (uint64_t)offset;
    bool are_many = order->has_few_values || limit < 0 || limit > MOST_FIRST_ROWS - offset;
    order->first_rows = are_many ? 0 : (size_t)(limit + offset) + SPARE_FIRST_ROWS;
}
