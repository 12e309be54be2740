// The entry point: checks the host and registers every table and function.
#include "sqlite/functions/maintenance.h"
#include "sqlite/host.h"
#include "sqlite/rows/register.h"
#include "sqlite/scan/module.h"

#include <dlfcn.h>
#include <pthread.h>

SQLITE_EXTENSION_INIT1

enum {
    OLDEST_SQLITE = 3040000
};

#ifdef SQLITE_CORE
// Linked into the host, which is then called directly.
static bool adopt_host(const sqlite3_api_routines *api, char **message) {
    (void)api;
    (void)message;
    return true;
}
#else
// The library holds process-wide state, so it must outlive the connection that loaded it. Returning
// SQLITE_OK_LOAD_PERMANENTLY would do that too, but sqlite3_auto_extension takes it for a failure.
static void stay_loaded(void) {
    Dl_info self;
    if (dladdr(&sqlite3_api, &self) && self.dli_fname)
        (void)dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

// There is one table of routines for the process, and another SQLite's connections would crash it.
static bool adopt_host(const sqlite3_api_routines *api, char **message) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!api)
        return false;
    pthread_mutex_lock(&lock);
    if (!sqlite3_api) {
        sqlite3_api = api;
        stay_loaded();
    }
    bool same_host = sqlite3_api == api;
    pthread_mutex_unlock(&lock);
    if (!same_host && message)
        *message = api->mprintf("sqlite-lance already serves another copy of SQLite in this "
                                "process; load a copy of the library's file instead");
    return same_host;
}
#endif

static void version_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    (void)arguments;
    sqlite3_result_text(context, LANCE_SQLITE_VERSION, -1, SQLITE_STATIC);
}

static bool compiles(sqlite3 *db, const char *sql) {
    sqlite3_stmt *statement = NULL;
    int code = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    sqlite3_finalize(statement);
    return code == SQLITE_OK;
}

static bool is_registered(sqlite3 *db) {
    if (compiles(db, "SELECT lance_version()"))
        return true;
    compiles(db, ""); // clears the error, which sqlite3_open would report as its own
    return false;
}

static int register_all(sqlite3 *db) {
    const ScanTable *const *const groups[] = {base_tables, shard_tables, doctor_tables};
    Registry *registry = registry_create(db);
    if (!registry)
        return SQLITE_NOMEM;
    int code = maintenance_register_all(registry);
    if (code == SQLITE_OK)
        code = flush_register(registry);
    if (code == SQLITE_OK)
        code = row_tables_register(registry);
    registry_release(registry);
    if (code == SQLITE_OK)
        code = collations_register(db);
    for (size_t i = 0; i < COUNT_OF(groups) && code == SQLITE_OK; i++)
        code = scan_register(db, groups[i]);
    // Last, because it marks the connection as complete.
    if (code == SQLITE_OK)
        code = sqlite3_create_function(db, "lance_version", 0, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                                       NULL, version_function, NULL, NULL);
    return code;
}

__attribute__((visibility("default"))) int sqlite3_lance_init(sqlite3 *db, char **message,
                                                              const sqlite3_api_routines *api);

int sqlite3_lance_init(sqlite3 *db, char **message, const sqlite3_api_routines *api) {
    if (!adopt_host(api, message))
        return SQLITE_ERROR;
    if (sqlite3_libversion_number() < OLDEST_SQLITE) {
        if (message)
            *message = sqlite3_mprintf("sqlite-lance needs SQLite 3.40 or later; this is %s",
                                       sqlite3_libversion());
        return SQLITE_ERROR;
    }
    // Registering again would replace the modules under live tables.
    return is_registered(db) ? SQLITE_OK : register_all(db);
}
