// Refuses a function that changes storage where the user cannot have meant it to run.
#include "sqlite/functions/maintenance.h"

// On SQLite 3.40 a stored CHECK can call even a DIRECTONLY function, but never outside a
// transaction.
static bool check_bare_select(const Registry *registry, const char *function, Error *error) {
    sqlite3 *db = registry->db;
    return (sqlite3_get_autocommit(db) && sqlite3_txn_state(db, NULL) == SQLITE_TXN_NONE &&
            !registry_has_pending_rows(registry)) ||
           fail(error,
                "%s runs only in a bare SELECT outside a transaction: commit first, finish other "
                "queries, and give it no FROM clause",
                function);
}

static bool check_not_query_only(sqlite3 *db, const char *function, Error *error) {
    sqlite3_stmt *pragma = NULL;
    bool known = sqlite3_prepare_v2(db, "PRAGMA query_only", -1, &pragma, NULL) == SQLITE_OK &&
                 sqlite3_step(pragma) == SQLITE_ROW;
    bool query_only = known && sqlite3_column_int(pragma, 0);
    sqlite3_finalize(pragma);
    if (!known)
        return fail(error, "%s cannot tell whether query_only is on", function);
    return !query_only || fail(error, "%s writes, and query_only is on", function);
}

bool function_check_may_write(const Registry *registry, const char *function, Error *error) {
    return check_bare_select(registry, function, error) &&
           check_not_query_only(registry->db, function, error) &&
           (sqlite3_db_readonly(registry->db, "main") != 1 ||
            fail(error, "%s writes, and the database is read-only", function));
}
