// The module behind every ScanTable. module.c connects and plans; cursor.c runs the plan.
#pragma once

#include "sqlite/host.h"
#include "sqlite/scan/scan.h"

// The values that can reach xFilter, in their order there. A plan's number has a bit for each.
typedef enum {
    INPUT_URI,
    INPUT_ARGUMENT,
    INPUT_ON_ERROR,
    INPUT_KEY,
    INPUT_COUNT,
    HIDDEN_INPUT_COUNT = INPUT_KEY
} ScanInput;

enum {
    PLAN_DESCENDING = 1 << INPUT_COUNT
};

typedef struct {
    sqlite3_vtab base;
    sqlite3 *db;
    const ScanTable *table;
    void *context;
    int columns[INPUT_COUNT]; // where each input is, or -1
    bool key_is_text;
    // What CREATE VIRTUAL TABLE fixed, or NULL. Another value for one of these is an error.
    const char *declared[HIDDEN_INPUT_COUNT];
    // With a fixed uri, `uri` is a column like any other, so that a union of tables can be narrowed
    // to one. It then comes last, and one of another name takes the first argument of a call.
    int uri_column;
    const char *database; // that holds the table
    Arena memory;
} ScanInstance;

// True if the statement needs a value for this hidden column and the plan brings none.
bool scan_lacks(const ScanInstance *instance, int plan, uint64_t used_columns, ScanInput input);

// `tables` ends with NULL.
int scan_register(sqlite3 *db, const ScanTable *const *tables);
// For a table whose scans need more than a store. `release` may be NULL, and is called on failure
// too.
int scan_register_with(sqlite3 *db, const ScanTable *table, void *context, void (*release)(void *));

// Refuses a malformed `at`, `manifest` or `on_error`.
MUST_USE bool scan_check_inputs(const ScanTable *table, const char *const *inputs, Error *error);

int scan_open(sqlite3_vtab *instance, sqlite3_vtab_cursor **cursor);
int scan_close(sqlite3_vtab_cursor *cursor);
int scan_filter(sqlite3_vtab_cursor *cursor, int plan, const char *used_in_hex, int count,
                sqlite3_value **values);
int scan_next(sqlite3_vtab_cursor *cursor);
int scan_eof(sqlite3_vtab_cursor *cursor);
int scan_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column);
int scan_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid);
