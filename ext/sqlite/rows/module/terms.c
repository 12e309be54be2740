// Notes terms in a plan's text, and makes conditions of them once their values are known.
#include "sqlite/rows/module/terms.h"

#include "columnar/value/collation.h"
#include "columnar/value/number.h"
#include "sqlite/dialect.h"
#include "sqlite/rows/input.h"
#include "util/text.h"

#include <math.h>

#define TERM_MARK ';'
// SQLite offers `a` of `(a, b) IN (...)` just as it offers `a = ?`, and would have us scan for each
// row of that list. It then also asks for a plan without the term, which this makes the cheaper.
#define COST_OF_DOUBT 1.1
#define COST_WITH_TERMS 0.9

enum {
    MOST_DIGITS = 18, // that are sure to fit an INTEGER
    SHORT_LIST = 256,
    ROWS_FOR_ITEM = 64, // of a longer one, which is otherwise not worth reading
    MOST_OMITTED = 16,  // SQLite tests later terms itself
    MOST_TERMS = 32     // beyond which SQLite does not tell IN from `=`
};

typedef struct {
    size_t column; // as declared
    int operation; // SQLite's
    int argument;
    bool is_list, is_literal, is_omitted;
} Term;

static bool is_unsigned(const Field *field) {
    return field->type.kind == TYPE_UINT && field->type.width == sizeof(uint64_t);
}

static bool tests_for_null(int operation) {
    return operation == SQLITE_INDEX_CONSTRAINT_ISNULL ||
           operation == SQLITE_INDEX_CONSTRAINT_ISNOTNULL;
}

static bool is_pattern(int operation) {
    return operation == SQLITE_INDEX_CONSTRAINT_LIKE || operation == SQLITE_INDEX_CONSTRAINT_GLOB;
}

static bool find_relation(int operation, Relation *relation) {
    static const int operations[] = {[RELATION_EQUAL] = SQLITE_INDEX_CONSTRAINT_EQ,
                                     [RELATION_UNEQUAL] = SQLITE_INDEX_CONSTRAINT_NE,
                                     [RELATION_IS] = SQLITE_INDEX_CONSTRAINT_IS,
                                     [RELATION_IS_NOT] = SQLITE_INDEX_CONSTRAINT_ISNOT,
                                     [RELATION_LESS] = SQLITE_INDEX_CONSTRAINT_LT,
                                     [RELATION_AT_MOST] = SQLITE_INDEX_CONSTRAINT_LE,
                                     [RELATION_GREATER] = SQLITE_INDEX_CONSTRAINT_GT,
                                     [RELATION_AT_LEAST] = SQLITE_INDEX_CONSTRAINT_GE};
    for (*relation = 0; *relation < COUNT_OF(operations); ++*relation)
        if (operations[*relation] == operation)
            return true;
    return false;
}

// An integer that no REAL holds may be rounded on its way into the list of an IN.
static bool fits(const Field *field, const Value *value) {
    if (value->kind == VALUE_NULL || is_unsigned(field))
        return true;
    if (field->type.kind == TYPE_STRING || collation_of_type(&field->type))
        return value->kind == VALUE_TEXT;
    if (field_has_bytes(field))
        return value->kind == VALUE_BLOB;
    bool is_real = field->type.kind == TYPE_FLOAT || field->storage == STORAGE_BFLOAT16;
    return value->kind == VALUE_REAL ||
           (value->kind == VALUE_INTEGER && !(is_real && fabs((double)value->integer) >= 0x1p53));
}

// A column of numbers makes one of text that spells it. Only SQLite knows how that is rounded.
static bool read_operand(const Field *field, sqlite3_value *source, Value *value) {
    Numeral numeral;
    if (!input_read_value(source, value))
        return false;
    if (value->kind != VALUE_TEXT || !field_has_ranks(field) || collation_of_type(&field->type) ||
        value->bytes.size > MOST_DIGITS || !numeral_parse(value->bytes, &numeral))
        return true;
    *value = strpbrk((const char *)value->bytes.data, ".eE")
                 ? (Value){VALUE_REAL, .real = sqlite3_value_double(source)}
                 : (Value){VALUE_INTEGER, .integer = sqlite3_value_int64(source)};
    return true;
}

// ---- Planning

static bool has_own_collation(const Field *field, sqlite3_index_info *query, int index) {
    const Collation *own = collation_of_type(&field->type);
    return sqlite3_stricmp(sqlite3_vtab_collation(query, index), own ? own->name : "BINARY") == 0;
}

static bool is_omitted(const Field *field, sqlite3_index_info *query, int index) {
    Relation relation;
    return is_unsigned(field) && find_relation(query->aConstraint[index].op, &relation) &&
           (relation < RELATION_LESS || has_own_collation(field, query, index));
}

// SQLite does not tell the collation of `!=`, IS NOT or IN. Equal bytes are equal under any, but
// times of two spellings need not be.
static bool can_narrow(const Field *field, sqlite3_index_info *query, int index) {
    int operation = query->aConstraint[index].op;
    Relation relation;
    if (tests_for_null(operation))
        return true;
    if (is_pattern(operation))
        return field->type.kind == TYPE_STRING;
    if (!find_relation(operation, &relation) || is_unsigned(field) ||
        !(field_has_ranks(field) || field_has_bytes(field)))
        return false;
    if (collation_of_type(&field->type))
        return relation != RELATION_UNEQUAL && relation != RELATION_IS_NOT &&
               !sqlite3_vtab_in(query, index, -1) && has_own_collation(field, query, index);
    return field->type.kind != TYPE_STRING || has_own_collation(field, query, index);
}

static const Field *field_of_term(const LanceTable *table, sqlite3_index_info *query, int index) {
    const struct sqlite3_index_constraint *term = &query->aConstraint[index];
    const Schema *columns = &table->table.columns;
    return term->usable && term->iColumn >= 0 && (size_t)term->iColumn < columns->field_count
               ? &columns->fields[term->iColumn]
               : NULL;
}

static bool is_literal(sqlite3_index_info *query, int index) {
    sqlite3_value *literal;
    return sqlite3_vtab_rhs_value(query, index, &literal) == SQLITE_OK;
}

static bool has_unfit_literal(const Field *field, sqlite3_index_info *query, int index) {
    sqlite3_value *literal;
    Value value;
    return sqlite3_vtab_rhs_value(query, index, &literal) == SQLITE_OK &&
           !(read_operand(field, literal, &value) && fits(field, &value));
}

static bool note_term(sqlite3_index_info *query, int index, bool omits, int *passed) {
    struct sqlite3_index_constraint_usage *usage = &query->aConstraintUsage[index];
    const struct sqlite3_index_constraint *term = &query->aConstraint[index];
    if (!usage->argvIndex)
        usage->argvIndex = ++*passed;
    usage->omit = omits;
    query->idxStr = sqlite3_mprintf(
        "%z%c%d %d %d %d %d %d", query->idxStr, TERM_MARK, term->iColumn, term->op,
        usage->argvIndex - 1, sqlite3_vtab_in(query, index, 1), is_literal(query, index), omits);
    return query->idxStr != NULL;
}

int terms_plan(const LanceTable *table, sqlite3_index_info *query, PlanKind kind, bool is_join) {
    bool searches = kind == PLAN_BY_COLUMN || is_join;
    int passed = 0, doubts = 0, taken = 0;
    for (int i = 0; i < query->nConstraint; i++)
        passed += query->aConstraintUsage[i].argvIndex > 0;
    for (int i = 0; i < query->nConstraint && i < MOST_OMITTED && passed < MOST_OMITTED; i++) {
        const Field *field = field_of_term(table, query, i);
        if (field && is_omitted(field, query, i) && !note_term(query, i, true, &passed))
            return SQLITE_NOMEM;
    }
    for (int i = 0; kind != PLAN_BY_KEY && i < query->nConstraint && i < MOST_TERMS; i++) {
        const Field *field = field_of_term(table, query, i);
        if (!field || !can_narrow(field, query, i) || has_unfit_literal(field, query, i))
            continue;
        bool is_doubtful = query->aConstraint[i].op == SQLITE_INDEX_CONSTRAINT_EQ &&
                           !query->aConstraintUsage[i].argvIndex &&
                           !sqlite3_vtab_in(query, i, -1) && !is_literal(query, i);
        // A look-up may go through such a list all the same, and doubts.h tells what text can lose.
        if (is_doubtful && searches && (field_has_bytes(field) || collation_of_type(&field->type)))
            continue;
        if (!note_term(query, i, false, &passed))
            return SQLITE_NOMEM;
        doubts += is_doubtful;
        taken++;
    }
    if (doubts)
        query->estimatedCost *= pow(COST_OF_DOUBT, doubts);
    else if (taken && !searches)
        query->estimatedCost *= COST_WITH_TERMS;
    return SQLITE_OK;
}

// ---- Operands

// Any number of a REAL's kind that lies between the same two integers compares alike. A BLOB comes
// after all numbers, like text that is none.
static const char *spell_for_unsigned(const Value *value, Arena *memory) {
    if (value->kind == VALUE_BLOB)
        return "blob";
    if (value->real < 0)
        return "-1";
    double whole = floor(fmin(value->real, 0x1p64));
    return arena_printf(memory, "%.0f%s", whole, whole < value->real ? ".5" : "");
}

static bool add_operand(Terms *terms, const Field *field, sqlite3_value *source, bool *all_fit,
                        Error *error) {
    Value value;
    if (!read_operand(field, source, &value))
        return fail_no_memory(error);
    *all_fit &= fits(field, &value);
    if (is_unsigned(field) && (value.kind == VALUE_REAL || value.kind == VALUE_BLOB)) {
        const char *text = spell_for_unsigned(&value, &terms->operand_memory);
        if (!text)
            return fail_no_memory(error);
        value = (Value){VALUE_TEXT, .bytes = bytes_of_text(text)};
    } else if (value.kind == VALUE_TEXT || value.kind == VALUE_BLOB) {
        value.bytes.data = (const uint8_t *)arena_copy(&terms->operand_memory, value.bytes);
        if (!value.bytes.data)
            return fail_no_memory(error);
    }
    return VECTOR_APPEND(&terms->operands, value) || fail_no_memory(error);
}

static bool add_list(Terms *terms, const Field *field, sqlite3_value *list, ViewCache *cache,
                     bool *all_fit, Error *error) {
    sqlite3_value *item;
    int code = sqlite3_vtab_in_first(list, &item);
    for (size_t most = SIZE_MAX; code == SQLITE_OK && *all_fit;
         code = sqlite3_vtab_in_next(list, &item)) {
        if (terms->operands.count == SHORT_LIST && !is_unsigned(field))
            most = view_cache_estimate_rows(cache) / ROWS_FOR_ITEM;
        *all_fit = terms->operands.count < most;
        if (!add_operand(terms, field, item, all_fit, error))
            return false;
    }
    return input_check_list_end(code, error);
}

// ---- Conditions

static bool may_spell_number(const char *text) {
    size_t at = strspn(text, " \t\n\v\f\r");
    at += strspn(text + at, "+-");
    at += strspn(text + at, "0123456789.");
    if (text[at] == 'e' || text[at] == 'E')
        at += 1 + strspn(text + at + 1, "+-0123456789");
    return !text[at + strspn(text + at, " \t\n\v\f\r")];
}

bool table_orders_text_by_bytes(LanceTable *table) {
    table->is_in_utf8 = table->is_in_utf8 || dialect_text_is_utf8(table->table.registry->db);
    return table->is_in_utf8;
}

// Text that is neither a literal nor bound may come from a numeric column. Whatever spells a number
// on either side then counts as one, and so comes before all text.
static bool compares_as_text(LanceTable *table, const Field *field, Relation relation,
                             bool may_be_numeric, const char *operand) {
    bool is_string = field->type.kind == TYPE_STRING;
    bool is_upper_bound = relation == RELATION_LESS || relation == RELATION_AT_MOST;
    if (may_be_numeric &&
        (may_spell_number(operand) || (is_string && is_upper_bound && (uint8_t)operand[0] <= '9')))
        return false;
    return !is_string || relation < RELATION_LESS || table_orders_text_by_bytes(table);
}

// SQLite refuses a pattern that is too long only when a row reaches it.
static bool add_pattern(Terms *terms, sqlite3 *db, size_t column, bool is_glob, Bytes pattern,
                        Error *error) {
    if (!terms->knows_functions)
        dialect_find_own_patterns(db, &terms->has_own_like, &terms->has_own_glob);
    terms->knows_functions = true;
    return !(is_glob ? terms->has_own_glob : terms->has_own_like) ||
           pattern.size > (size_t)sqlite3_limit(db, SQLITE_LIMIT_LIKE_PATTERN_LENGTH, -1) ||
           conditions_add_pattern(&terms->conditions, column, pattern, is_glob, error);
}

// An IN may be under any collation. A condition allows for those that fold text. One that SQLite
// has made of ORs may take a host's own from another column, where the SQL does not show it.
static bool can_list(const Terms *terms, sqlite3 *db, const Field *field) {
    if (field->type.kind != TYPE_STRING)
        return true;
    for (size_t i = 0; i < terms->operands.count; i++) {
        const Value *item = &terms->operands.items[i];
        if (item->kind == VALUE_TEXT && may_spell_number((const char *)item->bytes.data))
            return false;
    }
    return dialect_knows_collations(db);
}

static bool add_term(Terms *terms, LanceTable *table, TermSource source, Term term, Error *error) {
    const Field *field = &table->table.columns.fields[term.column];
    size_t column = source.positions[term.column];
    Conditions *conditions = &terms->conditions;
    Relation relation =
        term.operation == SQLITE_INDEX_CONSTRAINT_ISNULL ? RELATION_IS : RELATION_IS_NOT;
    if (tests_for_null(term.operation))
        return conditions_add_comparison(conditions, column, field, relation, &(Value){0}, error);
    sqlite3_value *argument = source.arguments[term.argument];
    bool all_fit = true;
    terms->operands.count = 0;
    arena_reset(&terms->operand_memory);
    if (term.is_list ? !add_list(terms, field, argument, source.cache, &all_fit, error)
                     : !add_operand(terms, field, argument, &all_fit, error))
        return false;
    const Value *value = terms->operands.items;
    if (!all_fit || term.is_list)
        return !all_fit || (field->type.kind == TYPE_STRING && !source.knows_lists) ||
               !can_list(terms, table->table.registry->db, field) ||
               conditions_add_list(conditions, column, field, value, terms->operands.count, error);
    if (!find_relation(term.operation, &relation))
        return value->kind == VALUE_NULL ||
               add_pattern(terms, table->table.registry->db, column,
                           term.operation == SQLITE_INDEX_CONSTRAINT_GLOB, value->bytes, error);
    return (value->kind == VALUE_TEXT && !term.is_omitted &&
            !compares_as_text(table, field, relation,
                              !term.is_literal && !sqlite3_value_frombind(argument),
                              (const char *)value->bytes.data)) ||
           conditions_add_comparison(conditions, column, field, relation, value, error);
}

bool terms_read(Terms *terms, LanceTable *table, TermSource source, Error *error) {
    conditions_clear(&terms->conditions);
    for (const char *at = source.plan; (at = strchr(at, TERM_MARK));) {
        char *rest;
        Term term = {strtoul(++at, &rest, 10)};
        term.operation = (int)strtol(rest, &rest, 10);
        term.argument = (int)strtol(rest, &rest, 10);
        term.is_list = strtol(rest, &rest, 10);
        term.is_literal = strtol(rest, &rest, 10);
        term.is_omitted = strtol(rest, &rest, 10);
        if (source.only_needed && !term.is_omitted) // those that are come first
            break;
        if (!add_term(terms, table, source, term, error))
            return false;
    }
    return true;
}

void terms_free(Terms *terms) {
    conditions_free(&terms->conditions);
    VECTOR_FREE(&terms->operands);
    arena_free(&terms->operand_memory);
}
