// Takes the exclusive lock of each database file that has a rollback journal and is being written.
// SQLite then finds it held, and lets go of it as of its own.
#include "sqlite/rows/locks.h"

#include <stdbool.h>
#include <string.h>

enum {
    LONGEST_PAUSE_MS = 32
};

// The caller finalizes the statement, which is at its row if the result is SQLITE_OK.
static int ask(sqlite3 *db, const char *database, const char *pragma, sqlite3_stmt **statement) {
    char *sql = sqlite3_mprintf("PRAGMA \"%w\".%s", database, pragma);
    int code = sql ? sqlite3_prepare_v2(db, sql, -1, statement, NULL) : SQLITE_NOMEM;
    sqlite3_free(sql);
    if (code == SQLITE_OK)
        code = sqlite3_step(*statement);
    return code == SQLITE_ROW ? SQLITE_OK : code == SQLITE_DONE ? SQLITE_AUTH : code;
}

static int has_rollback_journal(sqlite3 *db, const char *database, bool *has_one) {
    sqlite3_stmt *statement = NULL;
    int code = ask(db, database, "journal_mode", &statement);
    const char *mode = code == SQLITE_OK ? (const char *)sqlite3_column_text(statement, 0) : NULL;
    *has_one = mode && strcmp(mode, "wal") != 0;
    sqlite3_finalize(statement);
    return code == SQLITE_OK && !mode ? SQLITE_NOMEM : code;
}

int locks_busy_timeout(void *db) {
    sqlite3_stmt *statement = NULL;
    bool knows = ask(db, "main", "busy_timeout", &statement) == SQLITE_OK;
    int milliseconds = knows ? sqlite3_column_int(statement, 0) : 0;
    sqlite3_finalize(statement);
    return milliseconds;
}

static int wait_for_lock(sqlite3 *db, sqlite3_file *file) {
    int code = file->pMethods->xLock(file, SQLITE_LOCK_EXCLUSIVE);
    if (code != SQLITE_BUSY)
        return code;
    int left = locks_busy_timeout(db);
    for (int pause = 1; code == SQLITE_BUSY && left > 0; left -= pause) {
        pause = pause < LONGEST_PAUSE_MS ? pause * 2 : pause;
        sqlite3_sleep(pause < left ? pause : left);
        code = file->pMethods->xLock(file, SQLITE_LOCK_EXCLUSIVE);
    }
    return code;
}

static int lock(sqlite3 *db, const char *database) {
    const char *name = sqlite3_db_filename(db, database);
    sqlite3_file *file = NULL;
    bool needs_lock;
    if (!name || !name[0] || sqlite3_txn_state(db, database) != SQLITE_TXN_WRITE ||
        sqlite3_uri_boolean(name, "nolock", 0))
        return SQLITE_OK;
    // An authorizer that denies the PRAGMA leaves the lock to SQLite.
    int code = has_rollback_journal(db, database, &needs_lock);
    if (code != SQLITE_OK || !needs_lock)
        return code == SQLITE_AUTH ? SQLITE_OK : code;
    code = sqlite3_file_control(db, database, SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    return code == SQLITE_OK && file && file->pMethods ? wait_for_lock(db, file) : code;
}

int locks_take_for_commit(sqlite3 *db) {
    int code = SQLITE_OK;
    const char *database;
    for (int i = 0; code == SQLITE_OK && (database = sqlite3_db_name(db, i)); i++)
        code = lock(db, database);
    return code;
}
