#include "sqlite/rows/register.h"
#include "sqlite/rows/memtable.h"

static const sqlite3_module memtable_module = {
    .iVersion = 3,
    .xCreate = memtable_create,
    .xConnect = memtable_connect,
    .xDisconnect = memtable_disconnect,
    .xDestroy = memtable_destroy,
    .xRename = memtable_rename,
    .xShadowName = memtable_shadow_name,
    .xBestIndex = memtable_best_index,
    .xOpen = memtable_open,
    .xClose = memtable_close,
    .xFilter = memtable_filter,
    .xNext = memtable_next,
    .xEof = memtable_eof,
    .xColumn = memtable_column,
    .xRowid = memtable_rowid,
    .xUpdate = memtable_update,
    .xBegin = memtable_begin,
    .xSync = memtable_sync,
    .xCommit = memtable_commit,
    .xRollback = memtable_rollback,
    .xSavepoint = memtable_savepoint,
    .xRelease = memtable_release,
    .xRollbackTo = memtable_rollback_to,
};

int writer_register(sqlite3 *db) {
    Registry *registry = registry_create(db);
    if (!registry)
        return SQLITE_NOMEM;
    // SQLite releases each reference that it is given, also when the call fails.
    int code = sqlite3_create_module_v2(db, "lance_memtable", &memtable_module,
                                        registry_retain(registry), registry_release);
    for (int count = 1; count <= 2 && code == SQLITE_OK; count++)
        code = sqlite3_create_function_v2(db, "lance_flush", count, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                          registry_retain(registry), flush_function, NULL, NULL,
                                          registry_release);
    registry_release(registry);
    return code;
}
