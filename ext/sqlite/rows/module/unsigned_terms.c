// Spells both sides of a term as text, and compares them by the column's collation.
#include "sqlite/rows/module/unsigned_terms.h"

#include "columnar/value/collation.h"
#include "sqlite/rows/input.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define TERM_MARK ';'

enum {
    MOST_OMITTED = 16 // SQLite tests later terms itself
};

static const Collation *number_collation(void) {
    return collation_of_type(&(Type){TYPE_UINT, .width = sizeof(uint64_t)});
}

static bool is_taken(const LanceTable *table, sqlite3_index_info *query, int index) {
    const struct sqlite3_index_constraint *term = &query->aConstraint[index];
    if (!term->usable || term->iColumn < 0 ||
        (size_t)term->iColumn >= table->table.columns.field_count)
        return false;
    const Type *type = &table->table.columns.fields[term->iColumn].type;
    if (type->kind != TYPE_UINT || type->width != sizeof(uint64_t))
        return false;
    switch (term->op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
    case SQLITE_INDEX_CONSTRAINT_NE:
    case SQLITE_INDEX_CONSTRAINT_IS:
    case SQLITE_INDEX_CONSTRAINT_ISNOT:
        return true;
    case SQLITE_INDEX_CONSTRAINT_GT:
    case SQLITE_INDEX_CONSTRAINT_GE:
    case SQLITE_INDEX_CONSTRAINT_LT:
    case SQLITE_INDEX_CONSTRAINT_LE:
        return sqlite3_stricmp(sqlite3_vtab_collation(query, index), number_collation()->name) == 0;
    default:
        return false;
    }
}

int unsigned_terms_plan(const LanceTable *table, sqlite3_index_info *query) {
    int passed = 0;
    for (int i = 0; i < query->nConstraint; i++)
        passed += query->aConstraintUsage[i].argvIndex > 0;
    for (int i = 0; i < query->nConstraint && i < MOST_OMITTED && passed < MOST_OMITTED; i++) {
        struct sqlite3_index_constraint_usage *usage = &query->aConstraintUsage[i];
        if (!is_taken(table, query, i))
            continue;
        if (!usage->argvIndex)
            usage->argvIndex = ++passed;
        usage->omit = true;
        query->idxStr = sqlite3_mprintf("%z%c%d %d %d %d", query->idxStr, TERM_MARK,
                                        query->aConstraint[i].iColumn, query->aConstraint[i].op,
                                        usage->argvIndex - 1, sqlite3_vtab_in(query, i, 1));
        if (!query->idxStr)
            return SQLITE_NOMEM;
    }
    return SQLITE_OK;
}

// Any number of a REAL's kind that lies between the same two integers compares alike.
static const char *spell_real(double real, Arena *memory) {
    if (real < 0)
        return "-1";
    double whole = floor(fmin(real, 0x1p64));
    return arena_printf(memory, "%.0f%s", whole, whole < real ? ".5" : "");
}

static bool add_operand(UnsignedTerms *terms, sqlite3_value *source, Error *error) {
    Value value;
    if (!input_read_value(source, &value))
        return fail_no_memory(error);
    if (value.kind == VALUE_NULL)
        return true;
    // A BLOB comes after all numbers, like text that is none.
    const char *text = value.kind == VALUE_INTEGER
                           ? arena_printf(&terms->memory, "%" PRId64, value.integer)
                       : value.kind == VALUE_REAL ? spell_real(value.real, &terms->memory)
                       : value.kind == VALUE_TEXT ? arena_copy(&terms->memory, value.bytes)
                                                  : "blob";
    if (!text)
        return fail_no_memory(error);
    Bytes operand = {(const uint8_t *)text,
                     value.kind == VALUE_TEXT ? value.bytes.size : strlen(text)};
    return VECTOR_APPEND(&terms->operands, operand) || fail_no_memory(error);
}

static bool add_list(UnsignedTerms *terms, sqlite3_value *list, Error *error) {
    sqlite3_value *item;
    int code = sqlite3_vtab_in_first(list, &item);
    for (; code == SQLITE_OK; code = sqlite3_vtab_in_next(list, &item))
        if (!add_operand(terms, item, error))
            return false;
    return input_check_list_end(code, error);
}

static int compare_numbers(const void *left, const void *right) {
    const Collation *collation = number_collation();
    return collation->compare(collation, *(const Bytes *)left, *(const Bytes *)right);
}

bool unsigned_terms_read(UnsignedTerms *terms, const char *plan, sqlite3_value **arguments,
                         Error *error) {
    terms->all.count = terms->operands.count = 0;
    arena_reset(&terms->memory);
    while ((plan = strchr(plan, TERM_MARK))) {
        char *rest;
        UnsignedTerm term = {strtoul(++plan, &rest, 10), .first = terms->operands.count};
        term.operation = (int)strtol(rest, &rest, 10);
        sqlite3_value *argument = arguments[strtol(rest, &rest, 10)];
        if (!(strtol(rest, NULL, 10) ? add_list : add_operand)(terms, argument, error))
            return false;
        term.count = terms->operands.count - term.first;
        if (term.count > 1)
            qsort(terms->operands.items + term.first, term.count, sizeof(Bytes), compare_numbers);
        if (!VECTOR_APPEND(&terms->all, term))
            return fail_no_memory(error);
    }
    return true;
}

void unsigned_terms_free(UnsignedTerms *terms) {
    VECTOR_FREE(&terms->all);
    VECTOR_FREE(&terms->operands);
    arena_free(&terms->memory);
}

static bool holds(const UnsignedTerm *term, const Bytes *operands, uint64_t value) {
    char digits[sizeof "18446744073709551615"];
    Bytes text = {(const uint8_t *)digits,
                  (size_t)snprintf(digits, sizeof digits, "%" PRIu64, value)};
    switch (term->operation) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
    case SQLITE_INDEX_CONSTRAINT_IS:
        return bsearch(&text, operands, term->count, sizeof text, compare_numbers) != NULL;
    case SQLITE_INDEX_CONSTRAINT_GT:
        return compare_numbers(&text, operands) > 0;
    case SQLITE_INDEX_CONSTRAINT_GE:
        return compare_numbers(&text, operands) >= 0;
    case SQLITE_INDEX_CONSTRAINT_LT:
        return compare_numbers(&text, operands) < 0;
    case SQLITE_INDEX_CONSTRAINT_LE:
        return compare_numbers(&text, operands) <= 0;
    default:
        return compare_numbers(&text, operands) != 0;
    }
}

bool unsigned_terms_hold(const UnsignedTerms *terms, const Batch *batch, const size_t *positions,
                         size_t row) {
    bool all = true;
    for (size_t i = 0; all && i < terms->all.count; i++) {
        const UnsignedTerm *term = &terms->all.items[i];
        const Column *column = &batch->columns[positions[term->column]];
        int null_count = column_is_null(column, row) + !term->count;
        if (null_count)
            all = term->operation ==
                  (null_count == 2 ? SQLITE_INDEX_CONSTRAINT_IS : SQLITE_INDEX_CONSTRAINT_ISNOT);
        else
            all = holds(term, terms->operands.items + term->first, column_integer(column, row));
    }
    return all;
}
