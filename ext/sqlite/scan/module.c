// Declares a ScanTable to SQLite, and plans which terms of a query become its inputs.
#include "sqlite/scan/module.h"

#include "sqlite/options.h"
#include "sqlite/powers.h"

#include <stdlib.h>

// A narrowed scan costs over half of a full one, so that SQLite never splits an OR into several
// scans for its sake: it does not always hand the other arguments to those.
#define COST_FULL 1000.0
#define COST_NARROWED 600.0
// xFilter refuses a plan that lacks the uri or an argument that the query mentions. That may be
// inside an OR, and then only a scan for each alternative works. Older SQLite asks for the cost of
// an alternative without the terms outside the OR, but runs it with them. So the input that is
// likeliest to stand outside is the cheapest to lack.
static const double cost_without[HIDDEN_INPUT_COUNT] = {
    [INPUT_ON_ERROR] = 1e12, [INPUT_URI] = 1e21, [INPUT_ARGUMENT] = 1e30};

enum {
    ROWS_FULL = 100,
    ROWS_NARROWED = 10
};

static const Option on_error = {"on_error", OPTION_CHOICE,
                                .choices = (const char *const[]){"fail", "skip", NULL}};

bool scan_check_inputs(const ScanTable *table, const char *const *inputs, Error *error) {
    const char *argument = inputs[INPUT_ARGUMENT];
    return (option_read(&on_error, inputs[INPUT_ON_ERROR], &(OptionValue){0}, error) &&
            (!argument || !table->check_argument || table->check_argument(argument, error))) ||
           fail_within(error, "%s", table->name);
}

static void place_inputs(ScanInstance *instance) {
    const ScanTable *table = instance->table;
    int column = (int)table->column_count;
    instance->columns[INPUT_URI] = table->takes_no_uri ? -1 : column++;
    instance->columns[INPUT_ARGUMENT] = table->argument ? column++ : -1;
    instance->columns[INPUT_ON_ERROR] = table->takes_no_uri ? -1 : column++;
    instance->uri_column = instance->declared[INPUT_URI] ? column : instance->columns[INPUT_URI];
    instance->columns[INPUT_KEY] = -1;
    for (size_t i = 0; table->key && i < table->column_count; i++) {
        if (strcmp(table->columns[i].name, table->key) == 0) {
            instance->columns[INPUT_KEY] = (int)i;
            instance->key_is_text = strcmp(table->columns[i].type, "TEXT") == 0;
        }
    }
}

static bool parse_declared(ScanInstance *instance, const char *const *texts, size_t text_count,
                           Error *error) {
    const ScanTable *table = instance->table;
    Option options[] = {{"uri"}, table->argument ? (Option){table->argument} : on_error, on_error};
    OptionValue values[HIDDEN_INPUT_COUNT];
    size_t count = table->argument ? 3 : 2;
    if (!options_parse_declared(texts, text_count, options, count, count, &instance->memory, values,
                                error))
        return fail_within(error, "%s", table->name);
    instance->declared[INPUT_URI] = table->takes_no_uri ? NULL : values[0].text;
    instance->declared[INPUT_ARGUMENT] = table->argument ? values[1].text : NULL;
    instance->declared[INPUT_ON_ERROR] = values[count - 1].text;
    return scan_check_inputs(table, instance->declared, error);
}

static int declare_columns(const ScanInstance *instance) {
    const ScanTable *table = instance->table;
    bool fixed = instance->declared[INPUT_URI];
    Buffer sql = {0};
    buffer_append_text(&sql, "CREATE TABLE x(");
    for (size_t i = 0; i < table->column_count; i++)
        buffer_printf(&sql, "%s\"%s\" %s", i ? ", " : "", table->columns[i].name,
                      table->columns[i].type);
    if (!table->takes_no_uri)
        buffer_printf(&sql, ", %s TEXT HIDDEN, ", fixed ? "uri_argument" : "uri");
    if (table->argument)
        buffer_printf(&sql, "\"%s\" HIDDEN, ", table->argument);
    buffer_append_text(&sql, table->takes_no_uri ? "" : "on_error TEXT HIDDEN");
    buffer_append_text(&sql, fixed ? ", uri TEXT HIDDEN)" : ")");
    const char *text = buffer_text(&sql);
    int code = text ? sqlite3_declare_vtab(instance->db, text) : SQLITE_NOMEM;
    buffer_free(&sql);
    return code;
}

static int disconnect(sqlite3_vtab *base) {
    ScanInstance *instance = (ScanInstance *)base;
    arena_free(&instance->memory);
    sqlite3_free(base->zErrMsg);
    free(instance);
    return SQLITE_OK;
}

typedef struct {
    const ScanTable *table;
    void *context;
    void (*release)(void *context);
} Registration;

// Touches no storage: SQLite connects with a database file's arguments before any check of trust.
static int connect(sqlite3 *db, void *registration, int count, const char *const *texts,
                   sqlite3_vtab **connected, char **message) {
    enum {
        DATABASE_NAME = 1,
        NAMES_BEFORE_ARGUMENTS = 3 // of the module, the database and the table
    };
    ScanInstance *instance = calloc(1, sizeof *instance);
    if (!instance)
        return SQLITE_NOMEM;
    instance->db = db;
    instance->table = ((const Registration *)registration)->table;
    instance->context = ((const Registration *)registration)->context;
    if (instance->table->shows_rows && !stored_sql_may_read_rows())
        sqlite3_vtab_config(db, SQLITE_VTAB_DIRECTONLY);
    Error error;
    instance->database = arena_copy(&instance->memory, bytes_of_text(texts[DATABASE_NAME]));
    bool ok = instance->database ? parse_declared(instance, texts + NAMES_BEFORE_ARGUMENTS,
                                                  (size_t)(count - NAMES_BEFORE_ARGUMENTS), &error)
                                 : fail_no_memory(&error);
    place_inputs(instance);
    int code = ok ? declare_columns(instance) : host_fail(message, &error);
    if (code == SQLITE_OK)
        *connected = &instance->base;
    else
        disconnect(&instance->base);
    return code;
}

// The first usable `=` on an input, or -1. `pending` tells whether another join order has one.
static int find_term(const ScanInstance *instance, sqlite3_index_info *query, ScanInput input,
                     bool *pending) {
    *pending = false;
    if (instance->columns[input] < 0)
        return -1;
    for (int i = 0; i < query->nConstraint; i++) {
        const struct sqlite3_index_constraint *term = &query->aConstraint[i];
        if (term->iColumn != instance->columns[input] ||
            (term->op != SQLITE_INDEX_CONSTRAINT_EQ && term->op != SQLITE_INDEX_CONSTRAINT_IS))
            continue;
        if (input == INPUT_KEY && sqlite3_stricmp(sqlite3_vtab_collation(query, i), "BINARY") != 0)
            continue;
        if (term->usable)
            return i;
        *pending = true;
    }
    return -1;
}

static void plan_order(const ScanInstance *instance, sqlite3_index_info *query) {
    if (!instance->table->ordered || query->nOrderBy != 1 ||
        query->aOrderBy[0].iColumn != instance->columns[INPUT_KEY])
        return;
    query->orderByConsumed = true;
    if (query->aOrderBy[0].desc)
        query->idxNum |= PLAN_DESCENDING;
}

bool scan_lacks(const ScanInstance *instance, int plan, uint64_t used_columns, ScanInput input) {
    int column = instance->columns[input];
    return column >= 0 && !instance->declared[input] && !(plan & (1 << input)) &&
           (input == INPUT_URI || (used_columns >> column) & 1);
}

// `at IS NULL` asks for the default, and reaches xFilter as a NULL.
static int find_null_test(const ScanInstance *instance, const sqlite3_index_info *query,
                          ScanInput input) {
    if (input == INPUT_URI || input == INPUT_KEY || !scan_lacks(instance, 0, query->colUsed, input))
        return -1;
    for (int i = 0; i < query->nConstraint; i++) {
        const struct sqlite3_index_constraint *term = &query->aConstraint[i];
        if (term->iColumn == instance->columns[input] && term->usable &&
            term->op == SQLITE_INDEX_CONSTRAINT_ISNULL)
            return i;
    }
    return -1;
}

static void estimate(const ScanInstance *instance, sqlite3_index_info *query) {
    bool narrowed = query->idxNum & (1 << INPUT_KEY);
    query->estimatedCost = narrowed ? COST_NARROWED : COST_FULL;
    query->estimatedRows = narrowed ? ROWS_NARROWED : ROWS_FULL;
    for (ScanInput input = 0; input < HIDDEN_INPUT_COUNT; input++)
        if (scan_lacks(instance, query->idxNum, query->colUsed, input))
            query->estimatedCost += cost_without[input];
}

static int plan(sqlite3_vtab *base, sqlite3_index_info *query) {
    const ScanInstance *instance = (const ScanInstance *)base;
    int passed = 0;
    query->idxNum = 0;
    for (ScanInput input = 0; input < INPUT_COUNT; input++) {
        bool pending;
        int term = find_term(instance, query, input, &pending);
        if (term < 0 && !pending)
            term = find_null_test(instance, query, input);
        if (term >= 0) {
            query->aConstraintUsage[term].argvIndex = ++passed;
            query->aConstraintUsage[term].omit = input != INPUT_KEY;
            query->idxNum |= 1 << input;
        } else if (pending && input != INPUT_KEY &&
                   (input == INPUT_URI || !instance->declared[input])) {
            return SQLITE_CONSTRAINT;
        }
    }
    plan_order(instance, query);
    estimate(instance, query);
    query->idxStr = sqlite3_mprintf("%llx", query->colUsed);
    query->needToFreeIdxStr = true;
    return query->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

// Never innocuous, so stored views work only where the host trusts the schema.
static const sqlite3_module module = {
    .xCreate = connect,
    .xConnect = connect,
    .xBestIndex = plan,
    .xDisconnect = disconnect,
    .xDestroy = disconnect,
    .xOpen = scan_open,
    .xClose = scan_close,
    .xFilter = scan_filter,
    .xNext = scan_next,
    .xEof = scan_eof,
    .xColumn = scan_column,
    .xRowid = scan_rowid,
};

static void unregister(void *opaque) {
    Registration *registration = opaque;
    if (registration->release)
        registration->release(registration->context);
    free(registration);
}

int scan_register_with(sqlite3 *db, const ScanTable *table, void *context,
                       void (*release)(void *)) {
    Registration *registration = malloc(sizeof *registration);
    if (!registration) {
        if (release)
            release(context);
        return SQLITE_NOMEM;
    }
    *registration = (Registration){table, context, release};
    return sqlite3_create_module_v2(db, table->name, &module, registration, unregister);
}

int scan_register(sqlite3 *db, const ScanTable *const *tables) {
    int code = SQLITE_OK;
    for (; *tables && code == SQLITE_OK; tables++)
        code = scan_register_with(db, *tables, NULL, NULL);
    return code;
}
