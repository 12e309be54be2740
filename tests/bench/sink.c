// The floor under an INSERT: a virtual table that asks SQLite for each value and keeps none. Its
// argument declares its columns, and sink_values() counts the values since it was last called.
#include <sqlite3ext.h>
#include <stdlib.h>

SQLITE_EXTENSION_INIT1

int sqlite3_sink_init(sqlite3 *db, char **message, const sqlite3_api_routines *api);

static sqlite3_int64 value_count;

static int connect_table(sqlite3 *db, void *unused, int count, const char *const *arguments,
                         sqlite3_vtab **vtab, char **message) {
    (void)unused, (void)message;
    int code = count == 4 ? sqlite3_declare_vtab(db, arguments[3]) : SQLITE_ERROR;
    *vtab = code == SQLITE_OK ? calloc(1, sizeof **vtab) : NULL;
    return code == SQLITE_OK && !*vtab ? SQLITE_NOMEM : code;
}

static int disconnect(sqlite3_vtab *vtab) {
    free(vtab);
    return SQLITE_OK;
}

static int update(sqlite3_vtab *vtab, int count, sqlite3_value **values, sqlite3_int64 *rowid) {
    (void)vtab;
    *rowid = 0;
    for (int i = 2; i < count; i++) {
        int type = sqlite3_value_type(values[i]);
        if (type == SQLITE_INTEGER) {
            sqlite3_value_int64(values[i]);
        } else if (type == SQLITE_FLOAT) {
            sqlite3_value_double(values[i]);
        } else if (type != SQLITE_NULL) {
            sqlite3_value_blob(values[i]);
            sqlite3_value_bytes(values[i]);
        }
    }
    value_count += count - 2;
    return SQLITE_OK;
}

static void take_count(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count, (void)values;
    sqlite3_result_int64(context, value_count);
    value_count = 0;
}

int sqlite3_sink_init(sqlite3 *db, char **message, const sqlite3_api_routines *api) {
    static const sqlite3_module module = {.xCreate = connect_table,
                                          .xConnect = connect_table,
                                          .xDisconnect = disconnect,
                                          .xDestroy = disconnect,
                                          .xUpdate = update};
    (void)message;
    SQLITE_EXTENSION_INIT2(api)
    int code = sqlite3_create_module(db, "sink", &module, NULL);
    return code ? code
                : sqlite3_create_function(db, "sink_values", 0, SQLITE_UTF8, NULL, take_count, NULL,
                                          NULL);
}
