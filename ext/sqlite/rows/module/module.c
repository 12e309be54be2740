// The life of a table, under either name.
#include "sqlite/rows/module/module.h"

#include "sqlite/host.h"
#include "sqlite/rows/bounds.h"
#include "sqlite/rows/module/cursor.h"
#include "sqlite/rows/module/define.h"
#include "sqlite/rows/module/update.h"
#include "sqlite/rows/shadow.h"
#include "sqlite/rows/transaction.h"

static int disconnect(sqlite3_vtab *vtab) {
    LanceTable *table = (LanceTable *)vtab;
    session_free(table->past);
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
    table->kind = sqlite3_stricmp(arguments[0], MEMTABLE_MODULE) ? VIEW_MERGED : VIEW_UNFLUSHED;
    if (!row_table_init(&table->table, registry, arguments, &error) ||
        !lance_table_define(table, creating, count, arguments, &error)) {
        if (is_memtable(table))
            row_table_advise(&table->table, &error);
        disconnect(&table->table.base);
        return host_fail(message, &error);
    }
    if (creating)
        bounds_join(&table->table);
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
    int code = shadow_drop((RowTable *)vtab);
    if (code != SQLITE_OK)
        return code;
    bounds_abandon((RowTable *)vtab);
    return disconnect(vtab);
}

// A statement that would match no row is refused here all the same.
static int begin(sqlite3_vtab *vtab) {
    LanceTable *table = (LanceTable *)vtab;
    Error error;
    return lance_check_statement(table, &error) ? transaction_begin(vtab)
                                                : row_table_fail(&table->table, &error);
}

const sqlite3_module lance_module = {
    .iVersion = 3,
    .xCreate = create,
    .xConnect = reconnect,
    .xDisconnect = disconnect,
    .xDestroy = destroy,
    .xRename = shadow_rename,
    .xShadowName = shadow_is_name,
    .xBestIndex = lance_plan,
    .xOpen = lance_open,
    .xClose = lance_close,
    .xFilter = lance_filter,
    .xNext = lance_next,
    .xEof = lance_eof,
    .xColumn = lance_column,
    .xRowid = lance_rowid,
    .xUpdate = lance_update,
    .xBegin = begin,
    .xSync = transaction_sync,
    .xCommit = transaction_commit,
    .xRollback = transaction_rollback,
    .xSavepoint = transaction_savepoint,
    .xRelease = transaction_release,
    .xRollbackTo = transaction_rollback_to,
};
