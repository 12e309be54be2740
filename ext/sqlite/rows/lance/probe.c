// Converts SQL values to keys. SQLite tests each row again, so a look-up may find too much, and
// becomes a scan wherever affinity could make other values equal.
#include "sqlite/rows/lance/probe.h"

#include "sqlite/rows/input.h"
#include "sqlite/rows/statements.h"
#include "util/text.h"

void probe_free(Probe *probe) {
    key_list_free(&probe->keys);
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
        batch_init(&probe->candidate, columns, error))
        return true;
    probe_free(probe);
    return false;
}

static Column *empty_member(Probe *probe, size_t member) {
    Column *column = &probe->candidate.columns[key_position(probe->candidate.schema, member)];
    column_truncate(column, 0);
    return column;
}

static bool add_candidate(Probe *probe, Error *error) {
    size_t number;
    return key_list_add(&probe->keys, &probe->candidate, 0, &number, error);
}

typedef enum {
    MATCHES_ONE, // the value that is now in the column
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

// SQL sees a uint64 above 2^63-1 as its digits, and compares those as a REAL, which its neighbours
// round to as well. The digits themselves mean that one key.
static bool convert_integer(Column *column, sqlite3_value *source, Value value, Matches *matches,
                            Error *error) {
    const Type *type = &column->field->type;
    bool holds_huge = type->kind == TYPE_UINT && type->width == sizeof(uint64_t);
    uint64_t digits;
    if (!holds_huge || value.kind != VALUE_TEXT || !text_to_u64(value.bytes, &digits)) {
        if (value.kind == VALUE_TEXT)
            value = number_in_text(source, value.bytes);
        if (value.kind == VALUE_REAL && value.real >= 0x1p63 && holds_huge)
            *matches = MATCHES_UNKNOWN;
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

static bool take_list(Probe *probe, size_t member, sqlite3_value *list, bool *needs_scan,
                      Error *error) {
    sqlite3_value *item;
    int code = sqlite3_vtab_in_first(list, &item);
    for (; code == SQLITE_OK && !*needs_scan; code = sqlite3_vtab_in_next(list, &item)) {
        Matches matches;
        if (!convert(empty_member(probe, member), item, &matches, error) ||
            (matches == MATCHES_ONE && !add_candidate(probe, error)))
            return false;
        *needs_scan = matches == MATCHES_UNKNOWN;
    }
    if (code == SQLITE_NOMEM)
        return fail_no_memory(error);
    return code == SQLITE_OK || code == SQLITE_DONE ||
           fail(error, "cannot read the values of IN: %s", sqlite3_errstr(code));
}

// SQLite does not tell us the collation of `key IN (SELECT x COLLATE NOCASE ...)`.
static bool may_hide_collation(const LanceTable *table, const Field *field) {
    return field->type.kind == TYPE_STRING &&
           running_statements_say(table->table.registry->db, "COLLATE");
}

bool probe_take_arguments(Probe *probe, const LanceTable *table, const Plan *plan,
                          sqlite3_value **arguments, bool *needs_scan, Error *error) {
    const Field *column =
        plan->kind == PLAN_BY_COLUMN ? &table->columns.fields[plan->column] : NULL;
    if (!start_over(probe, &table->columns, column, error))
        return false;
    const Schema *schema = probe->candidate.schema;
    size_t listed = plan->listed;
    *needs_scan = listed != NO_LIST && may_hide_collation(table, schema->key[listed]);
    for (size_t member = 0; !*needs_scan && member < schema->key_count; member++) {
        Matches matches = MATCHES_ONE;
        if (member != listed &&
            !convert(empty_member(probe, member), arguments[member], &matches, error))
            return false;
        if (matches == MATCHES_NONE)
            return true;
        *needs_scan = matches == MATCHES_UNKNOWN;
    }
    if (*needs_scan)
        return true;
    return listed == NO_LIST ? add_candidate(probe, error)
                             : take_list(probe, listed, arguments[listed], needs_scan, error);
}

bool probe_take_row(Probe *probe, const LanceTable *table, const Value *row, Error *error) {
    if (!start_over(probe, &table->columns, NULL, error))
        return false;
    for (size_t member = 0; member < table->columns.key_count; member++)
        if (!value_append(empty_member(probe, member), &row[key_position(&table->columns, member)],
                          false, error))
            return false;
    return add_candidate(probe, error);
}
