// The entry point: checks the host and registers every table and function.
#include "sqlite/api.h"

SQLITE_EXTENSION_INIT1

enum {
    OLDEST_SQLITE = 3040000
};

static void version_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    (void)arguments;
    sqlite3_result_text(context, LANCE_SQLITE_VERSION, -1, SQLITE_STATIC);
}

__attribute__((visibility("default"))) int sqlite3_lance_init(sqlite3 *db, char **message,
                                                              const sqlite3_api_routines *api);

int sqlite3_lance_init(sqlite3 *db, char **message, const sqlite3_api_routines *api) {
    SQLITE_EXTENSION_INIT2(api)
    if (sqlite3_libversion_number() < OLDEST_SQLITE) {
        *message = sqlite3_mprintf("sqlite-lance needs SQLite 3.40 or later; this is %s",
                                   sqlite3_libversion());
        return SQLITE_ERROR;
    }
    return sqlite3_create_function(db, "lance_version", 0, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                                   version_function, NULL, NULL);
}
