// Converts SQL values to keys. SQLite tests each row again, so a look-up may find too much, and
// becomes a scan wherever affinity could make other values equal.
#include "sqlite/rows/module/probe.h"

#include "sqlite/rows/input.h"

#include <math.h>

enum {
    // Several lists multiply, and beyond this many keys a scan is cheaper.
    MOST_COMBINATIONS = 1 << 20
};

void probe_free(Probe *probe) {
    key_list_free(&probe->keys);
    batch_free(&probe->choices);
    batch_free(&probe->candidate);
    *probe = (Probe){0};
}

// `column` stands for the key, unless it is NULL.
static bool start_over(Probe *probe, const Schema *columns, const Field *column, Error *error) {
    if (probe->candidate.columns && probe->as_key.field == column) {
        key_list_clear(&probe->keys);
        return true;
    }
    probe_free(probe);
    if (column) {
        column_as_key(columns, (size_t)(column - columns->fields), &probe->as_key);
        columns = &probe->as_key.schema;
    }
    if (key_list_init(&probe->keys, columns, error) &&
        batch_init(&probe->choices, columns, error) &&
        batch_init(&probe->candidate, columns, error))
        return true;
    probe_free(probe);
    return false;
}

static Column *empty_member(Batch *batch, size_t member) {
    Column *column = &batch->columns[key_position(batch->schema, member)];
    column_truncate(column, 0);
    return column;
}

static bool add_candidate(Probe *probe, Error *error) {
    size_t number;
    return key_list_add(&probe->keys, &probe->candidate, 0, &number, error);
}

typedef enum {
    MATCHES_ONE, // the value that now ends the column
    MATCHES_NONE,
    MATCHES_UNKNOWN,
} Matches;

// An INTEGER column gives the other side its affinity, so text that spells a number counts as one.
// Other text gives some number too, whose row SQLite then rejects. sqlite3_value_numeric_type would
// change the statement's own value, and SQLite 3.53 crashes when it is given a copy.
static Value number_in_text(sqlite3_value *source, Bytes text) {
    double real = sqlite3_value_double(source);
    return real > 0x1p63 || strpbrk((const char *)text.data, ".eE")
               ? (Value){VALUE_REAL, .real = real}
               : (Value){VALUE_INTEGER, .integer = sqlite3_value_int64(source)};
}

// For a uint64, text counts with all its digits, and a REAL may be one that INSERT would refuse.
static bool convert_integer(Column *column, sqlite3_value *source, Value value, Matches *matches,
                            Error *error) {
    const Type *type = &column->field->type;
    if (type->kind == TYPE_UINT && type->width == sizeof(uint64_t)) {
        if (value.kind == VALUE_REAL && value.real >= 0x1p53) {
            *matches = MATCHES_UNKNOWN;
            return true;
        }
    } else {
        if (value.kind == VALUE_TEXT)
            value = number_in_text(source, value.bytes);
        if (value.kind == VALUE_REAL && value.real >= -0x1p63 && value.real < 0x1p63)
            value = (Value){VALUE_INTEGER, .integer = (int64_t)value.real};
        if (value.kind != VALUE_INTEGER)
            return true;
    }
    if (!value_append(column, &value, false, error))
        return !error_ends_query(error);
    *matches = MATCHES_ONE;
    return true;
}

// A number equals many texts if it comes from a numeric column, and xFilter is not told.
static bool convert(Column *column, sqlite3_value *source, Matches *matches, Error *error) {
    TypeKind kind = column->field->type.kind;
    Value value;
    *matches = MATCHES_NONE;
    if (!input_read_value(source, &value))
        return fail_no_memory(error);
    if (kind != TYPE_STRING && kind != TYPE_BINARY)
        return convert_integer(column, source, value, matches, error);
    if (value.kind == (kind == TYPE_STRING ? VALUE_TEXT : VALUE_BLOB)) {
        *matches = MATCHES_ONE;
        return column_append_bytes(column, value.bytes, error);
    }
    if (kind == TYPE_STRING && (value.kind == VALUE_INTEGER || value.kind == VALUE_REAL))
        *matches = MATCHES_UNKNOWN;
    return true;
}

// NOCASE stops comparing at a NUL, so such a value is equal to more than what is alike.
static bool has_nul(const Column *column) {
    return column->field->type.kind == TYPE_STRING && column->values.size &&
           memchr(column->values.data, 0, column->values.size);
}

static bool take_list(Column *choices, sqlite3_value *list, bool *needs_scan, Error *error) {
    sqlite3_value *item;
    int code = sqlite3_vtab_in_first(list, &item);
    for (; code == SQLITE_OK && !*needs_scan; code = sqlite3_vtab_in_next(list, &item)) {
        Matches matches;
        if (!convert(choices, item, &matches, error))
            return false;
        *needs_scan = matches == MATCHES_UNKNOWN;
    }
    *needs_scan |= has_nul(choices);
    return input_check_list_end(code, error);
}

static bool take_value(Column *choices, sqlite3_value *source, bool *needs_scan, Error *error) {
    Matches matches;
    if (!convert(choices, source, &matches, error))
        return false;
    *needs_scan |= matches == MATCHES_UNKNOWN;
    return true;
}

// Adds each key that the candidate's earlier members make with the choices from `member` on.
static bool combine(Probe *probe, size_t member, Error *error) {
    const Schema *schema = probe->choices.schema;
    if (member == schema->key_count)
        return add_candidate(probe, error);
    const Column *choices = key_column(schema, &probe->choices, member);
    for (size_t i = 0; i < choices->length; i++)
        if (!column_append_range(empty_member(&probe->candidate, member), choices, i, 1, error) ||
            !combine(probe, member + 1, error))
            return false;
    return true;
}

// SQLite does not tell us the collation of `key IN (SELECT x COLLATE NOCASE ...)`, so a list of
// text stands for all that its built-in collations may take for equal.
static bool take_combinations(Probe *probe, uint32_t lists, bool *needs_scan, Error *error) {
    const Schema *schema = probe->choices.schema;
    double count = 1, longest = 0;
    bool lists_text = false;
    for (size_t member = 0; member < schema->key_count; member++) {
        double length = (double)key_column(schema, &probe->choices, member)->length;
        count *= length;
        longest = fmax(longest, length);
        lists_text |= (lists >> member & 1) && schema->key[member]->type.kind == TYPE_STRING;
    }
    *needs_scan = count > fmax(longest, MOST_COMBINATIONS);
    if (*needs_scan)
        return true;
    *needs_scan = probe->keys.is_loose = lists_text;
    return combine(probe, 0, error);
}

bool probe_take_arguments(Probe *probe, const LanceTable *table, const Plan *plan,
                          sqlite3_value **arguments, bool *needs_scan, Error *error) {
    const Field *column =
        plan->kind == PLAN_BY_COLUMN ? &table->table.columns.fields[plan->column] : NULL;
    if (!start_over(probe, &table->table.columns, column, error))
        return false;
    bool complete = true;
    *needs_scan = false;
    for (size_t member = 0; member < probe->choices.schema->key_count; member++) {
        Column *choices = empty_member(plan->lists ? &probe->choices : &probe->candidate, member);
        if (plan_has_list(plan, member)
                ? !take_list(choices, arguments[member], needs_scan, error)
                : !take_value(choices, arguments[member], needs_scan, error))
            return false;
        complete &= choices->length > 0;
    }
    if (*needs_scan || !complete)
        return true;
    return plan->lists ? take_combinations(probe, plan->lists, needs_scan, error)
                       : add_candidate(probe, error);
}
