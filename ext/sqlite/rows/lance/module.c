// The life of a `lance` table and of its transactions.
#include "sqlite/rows/lance/module.h"

#include "sqlite/host.h"
#include "sqlite/rows/lance/changes.h"
#include "sqlite/rows/lance/cursor.h"
#include "sqlite/rows/lance/define.h"
#include "sqlite/rows/lance/update.h"
#include "sqlite/rows/shadow.h"
#include "sqlite/rows/transaction.h"

static int disconnect(sqlite3_vtab *vtab) {
    LanceTable *table = (LanceTable *)vtab;
    changes_forget(table);
    view_cache_release(table->own_cache);
    VECTOR_FREE(&table->readings);
    row_table_free(&table->table);
    free(table);
    return SQLITE_OK;
}

static int make_table(Registry *registry, bool creating, int count, const char *const *arguments,
                      sqlite3_vtab **vtab, char **message) {
    LanceTable *table = calloc(1, sizeof *table);
    if (!table)
        return SQLITE_NOMEM;
    Error error = {0};
    if (!lance_table_define(table, registry, creating, count, arguments, &error)) {
        disconnect(&table->table.base);
        return host_fail(message, &error);
    }
    *vtab = &table->table.base;
    return SQLITE_OK;
}

static int create(sqlite3 *db, void *registry, int count, const char *const *arguments,
                  sqlite3_vtab **vtab, char **message) {
    (void)db;
    return make_table(registry, true, count, arguments, vtab, message);
}

static int reconnect(sqlite3 *db, void *registry, int count, const char *const *arguments,
                     sqlite3_vtab **vtab, char **message) {
    (void)db;
    return make_table(registry, false, count, arguments, vtab, message);
}

static int destroy(sqlite3_vtab *vtab) {
    RowTable *table = (RowTable *)vtab;
    int code = shadow_drop(table);
    if (code == SQLITE_OK && table->writer) {
        ViewCache **cache = registry_view_cache(table->registry, table->writer);
        view_cache_release(*cache);
        *cache = NULL;
    }
    return code == SQLITE_OK ? disconnect(vtab) : code;
}

// A statement that would match no row is refused here all the same.
static int begin(sqlite3_vtab *vtab) {
    LanceTable *table = (LanceTable *)vtab;
    Error error;
    return lance_check_writable(table, &error) ? transaction_begin(vtab)
                                               : row_table_fail(&table->table, &error);
}

// SQLite may go on with the transaction after this, and must then read storage afresh.
static int sync_rows(sqlite3_vtab *vtab) {
    changes_forget((LanceTable *)vtab);
    return transaction_sync(vtab);
}

static int rollback(sqlite3_vtab *vtab) {
    changes_forget((LanceTable *)vtab);
    return transaction_rollback(vtab);
}

const sqlite3_module lance_module = {
    .iVersion = 3,
    .xCreate = create,
    .xConnect = reconnect,
    .xDisconnect = disconnect,
    .xDestroy = destroy,
    .xRename = shadow_rename,
    .xShadowName = shadow_is_name,
    .xBestIndex = lance_best_index,
    .xOpen = lance_open,
    .xClose = lance_close,
    .xFilter = lance_filter,
    .xNext = lance_next,
    .xEof = lance_eof,
    .xColumn = lance_column,
    .xRowid = lance_rowid,
    .xUpdate = lance_update,
    .xBegin = begin,
    .xSync = sync_rows,
    .xCommit = transaction_commit,
    .xRollback = rollback,
    .xSavepoint = transaction_savepoint,
    .xRelease = transaction_release,
    .xRollbackTo = transaction_rollback_to,
};
