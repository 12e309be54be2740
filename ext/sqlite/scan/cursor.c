// Runs a ScanTable's producer for SQLite: takes the inputs, steps, and hands over cells.
#include "sqlite/scan/module.h"

#include "sqlite/host.h"
#include "sqlite/powers.h"
#include "sqlite/scan/place.h"
#include "util/hash.h"
#include "util/text.h"

#include <stdalign.h>
#include <stdlib.h>

typedef struct {
    sqlite3_vtab_cursor base;
    sqlite3_value *given[INPUT_COUNT];      // copies of what xFilter got
    const char *inputs[HIDDEN_INPUT_COUNT]; // given or declared, as text
    Arena input_memory;
    Scan scan;
    Error open_error;
    bool started;    // `stop` is due
    bool repeatable; // nothing has failed since `start`
    bool at_row;
    bool has_looked_for_trigger, may_serve_trigger;
    uint64_t inputs_hash;
    uint64_t rows_seen;
    Cell cell;
    alignas(max_align_t) uint8_t state[];
} Cursor;

static const ScanInstance *instance_of(const Cursor *cursor) {
    return (const ScanInstance *)cursor->base.pVtab;
}

static void count_cursor(const Cursor *cursor, bool opens) {
    const ScanInstance *instance = instance_of(cursor);
    if (instance->table->count_cursor)
        instance->table->count_cursor(instance->context, opens);
}

int scan_open(sqlite3_vtab *instance, sqlite3_vtab_cursor **opened) {
    Cursor *cursor = calloc(1, sizeof *cursor + ((ScanInstance *)instance)->table->state_size);
    if (!cursor)
        return SQLITE_NOMEM;
    cursor->base.pVtab = instance;
    *opened = &cursor->base;
    count_cursor(cursor, true);
    return SQLITE_OK;
}

static void stop(Cursor *cursor) {
    const ScanTable *table = instance_of(cursor)->table;
    if (cursor->started && table->stop)
        table->stop(cursor->state);
    memset(cursor->state, 0, table->state_size);
    cursor->started = cursor->repeatable = cursor->at_row = false;
}

int scan_close(sqlite3_vtab_cursor *base) {
    Cursor *cursor = (Cursor *)base;
    stop(cursor);
    count_cursor(cursor, false);
    store_close(cursor->scan.store);
    for (ScanInput input = 0; input < INPUT_COUNT; input++)
        sqlite3_value_free(cursor->given[input]);
    arena_free(&cursor->input_memory);
    buffer_free(&cursor->cell.text);
    free(cursor);
    return SQLITE_OK;
}

static int report(Cursor *cursor, const Error *error) {
    return host_fail_table(cursor->base.pVtab, error);
}

static int report_unless_skipped(Cursor *cursor, const Error *error) {
    cursor->repeatable = false;
    return scan_skips(&cursor->scan, error) ? SQLITE_OK : report(cursor, error);
}

static inline bool read_cell(Cursor *cursor, int column, Error *error) {
    Cell *cell = &cursor->cell;
    cell_null(cell);
    buffer_truncate(&cell->text, 0);
    return instance_of(cursor)->table->column(cursor->state, column, cell, error) &&
           buffer_check(&cell->text, error);
}

// OR and RIGHT JOIN plans take rows with one rowid for the same row, across scans. So a rowid is
// a hash of the inputs and of a text key, plus the row's place among those that share both.
int scan_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
    Cursor *cursor = (Cursor *)base;
    const ScanInstance *instance = instance_of(cursor);
    uint64_t hash = cursor->inputs_hash, place = cursor->rows_seen;
    Error error;
    if (instance->table->key && !read_cell(cursor, instance->columns[INPUT_KEY], &error))
        return report(cursor, &error);
    if (instance->key_is_text) {
        hash = key_hash(hash, buffer_bytes(&cursor->cell.text));
        place = instance->table->place(cursor->state);
    } else if (instance->table->key) {
        place = (uint64_t)cursor->cell.integer;
    }
    uint64_t identity = (hash >> 1) + place;
    *rowid = (sqlite3_int64)identity;
    return SQLITE_OK;
}

int scan_next(sqlite3_vtab_cursor *base) {
    Cursor *cursor = (Cursor *)base;
    Error error;
    bool found = false;
    bool ok = instance_of(cursor)->table->next(cursor->state, &found, &error);
    cursor->at_row = ok && found;
    cursor->rows_seen++;
    return ok ? SQLITE_OK : report_unless_skipped(cursor, &error);
}

int scan_eof(sqlite3_vtab_cursor *base) {
    return !((const Cursor *)base)->at_row;
}

static void result_cell(sqlite3_context *context, const Cell *cell) {
    Bytes text = buffer_bytes(&cell->text);
    if (cell->kind == CELL_INTEGER)
        sqlite3_result_int64(context, cell->integer);
    else if (cell->kind == CELL_NULL)
        sqlite3_result_null(context);
    else if (text_is_utf8(text))
        sqlite3_result_text64(context, text.size ? (const char *)text.data : "", text.size,
                              SQLITE_TRANSIENT, SQLITE_UTF8);
    else
        sqlite3_result_blob64(context, text.data, text.size, SQLITE_TRANSIENT);
}

static void result_input(sqlite3_context *context, const Cursor *cursor, ScanInput input) {
    const char *declared = instance_of(cursor)->declared[input];
    uint64_t version;
    if (cursor->given[input] && !declared)
        sqlite3_result_value(context, cursor->given[input]);
    else if (declared && input == INPUT_ARGUMENT &&
             text_to_u64(bytes_of_text(declared), &version) && version <= INT64_MAX)
        sqlite3_result_int64(context, (int64_t)version);
    else if (declared)
        sqlite3_result_text(context, declared, -1, SQLITE_TRANSIENT);
}

int scan_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
    Cursor *cursor = (Cursor *)base;
    if (column == instance_of(cursor)->uri_column)
        column = instance_of(cursor)->columns[INPUT_URI];
    bool hidden = (size_t)column >= instance_of(cursor)->table->column_count;
    for (ScanInput input = 0; hidden && input < HIDDEN_INPUT_COUNT; input++) {
        if (column == instance_of(cursor)->columns[input]) {
            result_input(context, cursor, input);
            return SQLITE_OK;
        }
    }
    Error error;
    if (!read_cell(cursor, column, &error))
        return report_unless_skipped(cursor, &error);
    result_cell(context, &cursor->cell);
    return SQLITE_OK;
}

// NULL for an SQL NULL. Some hosts bind every number as REAL, so a whole one counts as an integer.
static bool input_text(sqlite3_value *value, Arena *arena, const char **text, Error *error) {
    const double exact = 0x1p53;
    int type = sqlite3_value_type(value);
    *text = NULL;
    if (type == SQLITE_NULL)
        return true;
    double real = type == SQLITE_FLOAT ? sqlite3_value_double(value) : exact;
    if (type == SQLITE_INTEGER ||
        (real > -exact && real < exact && real == (double)(int64_t)real)) {
        *text = arena_printf(arena, "%lld", sqlite3_value_int64(value));
        return *text || fail_no_memory(error);
    }
    Bytes bytes = {sqlite3_value_text(value), 0};
    bytes.size = (size_t)sqlite3_value_bytes(value);
    *text = bytes.data ? arena_copy(arena, bytes) : NULL;
    if (!*text)
        return fail_no_memory(error);
    return strlen(*text) == bytes.size || fail(error, "an argument holds a NUL character");
}

static bool keep_values(Cursor *cursor, int plan, sqlite3_value **values, Error *error) {
    for (ScanInput input = 0; input < INPUT_COUNT; input++) {
        bool given = plan & (1 << input);
        sqlite3_value_free(cursor->given[input]);
        cursor->given[input] = given ? sqlite3_value_dup(*values++) : NULL;
        if (given && !cursor->given[input])
            return fail_no_memory(error);
    }
    return true;
}

static const char *input_name(const ScanTable *table, ScanInput input) {
    return input == INPUT_URI ? "uri" : input == INPUT_ARGUMENT ? table->argument : "on_error";
}

static bool read_inputs(const Cursor *cursor, Arena *arena, const char **inputs, Error *error) {
    const ScanInstance *instance = instance_of(cursor);
    const ScanTable *table = instance->table;
    for (ScanInput input = 0; input < HIDDEN_INPUT_COUNT; input++) {
        const char *declared = instance->declared[input], *given = NULL;
        if (cursor->given[input] && !input_text(cursor->given[input], arena, &given, error))
            return fail_within(error, "%s", table->name);
        if (declared && given && !same_text(declared, given))
            return fail(error,
                        "%s: this table was created with %s = '%s'; for '%s', call the function "
                        "or create another table",
                        table->name, input_name(table, input), declared, given);
        inputs[input] = declared ? declared : given;
    }
    return scan_check_inputs(table, inputs, error);
}

// Keeps the store while the uri stays the same, and the producer's state while all inputs do.
static bool take_inputs(Cursor *cursor, Error *error) {
    Arena memory = {0};
    const char *inputs[HIDDEN_INPUT_COUNT];
    if (!read_inputs(cursor, &memory, inputs, error)) {
        arena_free(&memory);
        return false;
    }
    bool keep = cursor->repeatable && instance_of(cursor)->table->rewind;
    for (ScanInput input = 0; input < HIDDEN_INPUT_COUNT; input++)
        keep = keep && same_text(inputs[input], cursor->inputs[input]);
    if (keep) {
        arena_free(&memory);
        return true;
    }
    stop(cursor);
    if (!same_text(inputs[INPUT_URI], cursor->inputs[INPUT_URI])) {
        store_close(cursor->scan.store);
        cursor->scan.store = NULL;
    }
    arena_free(&cursor->input_memory);
    cursor->input_memory = memory;
    memcpy(cursor->inputs, inputs, sizeof inputs);
    return true;
}

// xFilter gets values without affinity, so only one of the key's own type can narrow the scan.
static void narrow(Cursor *cursor) {
    Scan *scan = &cursor->scan;
    sqlite3_value *key = cursor->given[INPUT_KEY];
    int type = key ? sqlite3_value_type(key) : SQLITE_NULL;
    bool is_text = instance_of(cursor)->key_is_text;
    scan->key_text = is_text && type == SQLITE_TEXT ? (const char *)sqlite3_value_text(key) : NULL;
    scan->narrowed =
        is_text ? scan->key_text != NULL : type == SQLITE_INTEGER || type == SQLITE_FLOAT;
    scan->key_integer = scan->narrowed && !is_text ? sqlite3_value_int64(key) : 0;
}

static void describe_scan(Cursor *cursor, int plan, uint64_t used_columns) {
    Scan *scan = &cursor->scan;
    scan->context = instance_of(cursor)->context;
    scan->uri = cursor->inputs[INPUT_URI];
    scan->argument = cursor->inputs[INPUT_ARGUMENT];
    const char *on_error = cursor->inputs[INPUT_ON_ERROR];
    scan->skip_errors = on_error && text_is_word(bytes_of_text(on_error), "skip");
    scan->used_columns = used_columns;
    scan->descending = plan & PLAN_DESCENDING;
    narrow(cursor);
    cursor->inputs_hash = cursor->rows_seen = 0;
    for (ScanInput input = 0; input < HIDDEN_INPUT_COUNT; input++)
        if (cursor->inputs[input] && !instance_of(cursor)->declared[input])
            cursor->inputs_hash =
                key_hash(cursor->inputs_hash + input, bytes_of_text(cursor->inputs[input]));
}

static bool start(Cursor *cursor, Error *error) {
    const ScanInstance *instance = instance_of(cursor);
    const ScanTable *table = instance->table;
    Scan *scan = &cursor->scan;
    if (cursor->started) {
        table->rewind(cursor->state);
        return true;
    }
    scan->open_error = NULL;
    bool must_open = !scan->store && !table->takes_no_uri;
    if (must_open && !host_check_not_connecting(instance->db, error))
        return false;
    const char *file = instance->declared[INPUT_URI]
                           ? sqlite3_db_filename(instance->db, instance->database)
                           : NULL;
    if (must_open &&
        !place_open(scan->uri, file, host_interrupt(instance->db), &scan->store, error)) {
        if (!table->explains_open_error || error_ends_query(error))
            return false;
        cursor->open_error = *error;
        scan->open_error = &cursor->open_error;
    }
    cursor->started = cursor->repeatable = true;
    return table->start(cursor->state, scan, error);
}

// Without its value an argument would read as NULL, and SQLite would silently drop every row.
static bool check_plan(const ScanInstance *instance, int plan, uint64_t used_columns,
                       Error *error) {
    const char *name = instance->table->name;
    if (scan_lacks(instance, plan, used_columns, INPUT_URI))
        return fail(error,
                    "%s needs a uri, as in %s('events.lance'); a table that supplies it must come "
                    "first in a LEFT or CROSS JOIN; in a RIGHT JOIN, wrap it in a subquery",
                    name, name);
    for (ScanInput input = INPUT_ARGUMENT; input < HIDDEN_INPUT_COUNT; input++)
        if (scan_lacks(instance, plan, used_columns, input))
            return fail(error,
                        "%s: %s is an argument, so give it with = or IN (in a LEFT JOIN, after "
                        "ON), and put the table that supplies it first",
                        name, input_name(instance->table, input));
    return true;
}

// SQLite keeps a stored trigger from a table that shows rows, unless FTS5 reads it for the trigger,
// which takes one with a fixed uri.
static bool decide_on_values(Cursor *cursor, Error *error) {
    const ScanInstance *instance = instance_of(cursor);
    const ScanTable *table = instance->table;
    if (!table->quotes_values && !(table->shows_rows && instance->declared[INPUT_URI]))
        return true;
    if (!cursor->has_looked_for_trigger && !stored_sql_may_read_rows() &&
        !stored_trigger_may_run(instance->db, &cursor->may_serve_trigger, error))
        return false;
    cursor->has_looked_for_trigger = true;
    cursor->scan.shows_values = power_is_granted(POWER_ROWS) && !cursor->may_serve_trigger;
    return !(table->shows_rows && cursor->may_serve_trigger) ||
           fail_beside_stored_trigger(table->name, error);
}

int scan_filter(sqlite3_vtab_cursor *base, int plan, const char *used_in_hex, int count,
                sqlite3_value **values) {
    (void)count;
    Cursor *cursor = (Cursor *)base;
    Error error;
    cursor->at_row = false;
    uint64_t used_columns = strtoull(used_in_hex, NULL, 16);
    const ScanTable *table = instance_of(cursor)->table;
    if ((table->check_allowed && !table->check_allowed(&error)) ||
        !check_plan(instance_of(cursor), plan, used_columns, &error) ||
        !decide_on_values(cursor, &error) || !keep_values(cursor, plan, values, &error) ||
        !take_inputs(cursor, &error))
        return report(cursor, &error);
    describe_scan(cursor, plan, used_columns);
    if (!cursor->scan.uri && !table->takes_no_uri)
        return SQLITE_OK;
    return start(cursor, &error) ? scan_next(base) : report_unless_skipped(cursor, &error);
}
