// Works out from a column and a value what SQLite's affinities may take for equal. xFilter is not
// told which one applies, so it allows for all.
#include "sqlite/rows/module/join_terms.h"

#include "columnar/value/collation.h"
#include "sqlite/dialect.h"
#include "sqlite/rows/input.h"
#include "util/hash.h"
#include "util/text.h"

#include <math.h>

#define TERM_MARK '|'

enum {
    MOST_TERMS = 32 // beyond which SQLite does not tell IN from `=`
};

static bool is_uint64(const Field *field) {
    return field->type.kind == TYPE_UINT && field->type.width == sizeof(uint64_t);
}

// The first letter of its declared type: I, R or N for a number, T for text, and B for a blob.
static bool has_affinity(const Field *field, const char *letters) {
    return strchr(letters, value_declared_type(field)[0]) != NULL;
}

static bool knows_collation(const LanceTable *table, const Field *field, const char *name) {
    const Collation *own = collation_of_type(&field->type);
    if (sqlite3_stricmp(name, "BINARY") == 0 || has_affinity(field, "B"))
        return true;
    if (own)
        return sqlite3_stricmp(name, own->name) == 0;
    return (sqlite3_stricmp(name, "NOCASE") == 0 || sqlite3_stricmp(name, "RTRIM") == 0) &&
           (field->type.kind != TYPE_STRING ||
            dialect_folds_as_built_in(table->table.registry->db));
}

static bool is_taken(const LanceTable *table, sqlite3_index_info *query, int index) {
    const struct sqlite3_index_constraint *term = &query->aConstraint[index];
    if (!term->usable || term->iColumn < 0 ||
        (size_t)term->iColumn >= table->table.columns.field_count ||
        (term->op != SQLITE_INDEX_CONSTRAINT_EQ && term->op != SQLITE_INDEX_CONSTRAINT_IS) ||
        sqlite3_vtab_in(query, index, -1) ||
        (query->idxNum == PLAN_BY_KEY && !query->aConstraintUsage[index].argvIndex))
        return false;
    const Field *field = &table->table.columns.fields[term->iColumn];
    return !field->child_count && field->type.kind != TYPE_UNSUPPORTED &&
           knows_collation(table, field, sqlite3_vtab_collation(query, index));
}

int join_terms_plan(const LanceTable *table, sqlite3_index_info *query, int *column) {
    int taken[MOST_JOIN_TERMS], count = 0, passed = 0, varying = -1;
    bool leaves_tests = !query->orderByConsumed;
    for (int i = 0; i < query->nConstraint; i++) {
        sqlite3_value *literal;
        passed += query->aConstraintUsage[i].argvIndex > 0;
        leaves_tests &= !query->aConstraintUsage[i].omit;
        if (i >= MOST_TERMS || count == MOST_JOIN_TERMS || !is_taken(table, query, i))
            continue;
        taken[count++] = i;
        if (varying < 0 && sqlite3_vtab_rhs_value(query, i, &literal) != SQLITE_OK)
            varying = query->aConstraint[i].iColumn;
    }
    *column = leaves_tests ? varying : -1;
    for (int i = 0; *column >= 0 && i < count; i++) {
        const struct sqlite3_index_constraint *term = &query->aConstraint[taken[i]];
        struct sqlite3_index_constraint_usage *usage = &query->aConstraintUsage[taken[i]];
        if (!usage->argvIndex)
            usage->argvIndex = ++passed;
        query->idxStr =
            sqlite3_mprintf("%z%c%d %d %d", query->idxStr, TERM_MARK, term->iColumn,
                            usage->argvIndex - 1, term->op == SQLITE_INDEX_CONSTRAINT_IS);
        if (!query->idxStr)
            return SQLITE_NOMEM;
    }
    return SQLITE_OK;
}

static void read_terms(JoinTerms *terms, const char *plan) {
    *terms = (JoinTerms){plan};
    while ((plan = strchr(plan, TERM_MARK))) {
        char *rest;
        JoinTerm *term = &terms->all[terms->count++];
        term->column = strtoul(++plan, &rest, 10);
        term->argument = strtoul(rest, &rest, 10);
        term->takes_null = strtoul(rest, NULL, 10);
    }
}

// Text that spells no number gives some number too. Digits beyond 64 bits are a REAL to SQLite.
static Matching as_number(sqlite3_value *source, Value *value) {
    if (value->kind != VALUE_TEXT)
        return MATCH_NUMBER;
    double real = sqlite3_value_double(source);
    if (strpbrk((const char *)value->bytes.data, ".eE"))
        *value = (Value){VALUE_REAL, .real = real};
    else if (fabs(real) < 0x1p63)
        *value = (Value){VALUE_INTEGER, .integer = sqlite3_value_int64(source)};
    else
        return MATCH_ANYTHING;
    return MATCH_NUMBER;
}

// See terms.h.
static Matching as_unsigned(Value *value) {
    uint64_t number;
    if (value->kind == VALUE_TEXT && text_to_u64(value->bytes, &number))
        *value = (Value){VALUE_INTEGER, .integer = (int64_t)number};
    return value->kind == VALUE_TEXT || (value->kind == VALUE_REAL && value->real >= 0x1p63)
               ? MATCH_ANYTHING
               : MATCH_NUMBER;
}

// It may change the value to one that matches the same rows.
static Matching choose_matching(const Field *field, sqlite3_value *source, Value *value) {
    bool is_number = value->kind == VALUE_INTEGER || value->kind == VALUE_REAL;
    if (is_uint64(field))
        return as_unsigned(value);
    if (has_affinity(field, "IRN"))
        return as_number(source, value);
    if (collation_of_type(&field->type))
        return is_number ? MATCH_ANYTHING : MATCH_COLLATED;
    return is_number && has_affinity(field, "T") ? MATCH_ROUGHLY : MATCH_BYTES;
}

bool join_terms_search(JoinTerms *terms, const LanceTable *table, const char *plan,
                       sqlite3_value **arguments, const size_t *positions, JoinSearch *search,
                       Error *error) {
    if (terms->plan != plan)
        read_terms(terms, plan);
    for (const JoinTerm *term = terms->all; term < terms->all + terms->count; term++) {
        const Field *field = &table->table.columns.fields[term->column];
        sqlite3_value *source = arguments[term->argument];
        Value value;
        if (!input_read_value(source, &value))
            return fail_no_memory(error);
        if (value.kind == VALUE_NULL && !term->takes_null)
            search->hash = hash_mix(search->hash); // and so, all but surely, finds nothing
        Matching matching = choose_matching(field, source, &value);
        if (matching != MATCH_ANYTHING && match_hash_value(field, matching, &value, &search->hash))
            search->terms[search->term_count++] = (MatchTerm){positions[term->column], matching};
    }
    return true;
}
