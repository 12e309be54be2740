// Makes, reads, renames and drops the table T_columns.
#include "sqlite/rows/shadow.h"

#define SUFFIX "columns"
// In a format whose arguments are a database and the name of a virtual table.
#define SHADOW "\"%w\".\"%w_" SUFFIX "\""

enum {
    FIELDS,
    PLACE
};

static int prepare(const RowTable *table, const char *format, unsigned flags,
                   sqlite3_stmt **statement) {
    char *sql = sqlite3_mprintf(format, table->database, table->name);
    int code = sql ? sqlite3_prepare_v3(table->registry->db, sql, -1, flags, statement, NULL)
                   : SQLITE_NOMEM;
    sqlite3_free(sql);
    return code;
}

static int run_to_end(sqlite3_stmt *statement) {
    sqlite3_step(statement);
    return sqlite3_finalize(statement);
}

static int execute(const RowTable *table, const char *format) {
    sqlite3_stmt *statement = NULL;
    int code = prepare(table, format, 0, &statement);
    return code == SQLITE_OK ? run_to_end(statement) : code;
}

bool shadow_create(const RowTable *table, Bytes columns, Error *error) {
    sqlite3 *db = table->registry->db;
    sqlite3_int64 users_rowid = sqlite3_last_insert_rowid(db);
    sqlite3_stmt *insert = NULL;
    int code = execute(table, "CREATE TABLE " SHADOW "(fields BLOB NOT NULL, place TEXT)");
    if (code == SQLITE_OK)
        code = prepare(table, "INSERT INTO " SHADOW " VALUES (?, ?)", 0, &insert);
    if (code == SQLITE_OK) {
        sqlite3_bind_blob64(insert, 1, columns.data, columns.size, SQLITE_STATIC);
        sqlite3_bind_text(insert, 2, table->place, -1, SQLITE_STATIC);
        code = run_to_end(insert);
    }
    sqlite3_set_last_insert_rowid(db, users_rowid);
    return code == SQLITE_OK || sql_fail_in_call(db, code, "record the table's columns", error);
}

// In a stranger's file, the name may belong to a view or a virtual table, which must not be run.
static int select_columns(RowTable *table, sqlite3_stmt **select) {
    const char *name = arena_printf(&table->memory, "%s_" SUFFIX, table->name);
    int code = name ? sql_find_table(table->registry->db, table->database, name) : SQLITE_NOMEM;
    if (code == SQLITE_OK)
        code = prepare(table, "SELECT * FROM " SHADOW, SQLITE_PREPARE_NO_VTAB, select);
    return code == SQLITE_OK ? sqlite3_step(*select) : code;
}

// Leaves `value` empty where the column is NULL or missing.
static bool read_column(RowTable *table, int column, Bytes *value, bool *passing, Error *error) {
    sqlite3 *db = table->registry->db;
    sqlite3_stmt *select = NULL;
    int code = select_columns(table, &select);
    *passing = code != SQLITE_ROW && code != SQLITE_DONE && code != SQLITE_ERROR;
    bool ok = code == SQLITE_ROW || sql_fail_in_call(db, code, "read the table's columns", error);
    if (ok) {
        Bytes stored = {0};
        if (column < sqlite3_column_count(select) &&
            sqlite3_column_type(select, column) != SQLITE_NULL) {
            stored.data = column == FIELDS ? sqlite3_column_blob(select, column)
                                           : sqlite3_column_text(select, column);
            ok = stored.data || sqlite3_errcode(db) != SQLITE_NOMEM;
        }
        stored.size = stored.data ? (size_t)sqlite3_column_bytes(select, column) : 0;
        *value = (Bytes){(const uint8_t *)arena_copy(&table->memory, stored), stored.size};
        ok = (ok && value->data) || fail_no_memory(error);
    }
    sqlite3_finalize(select);
    return ok;
}

bool shadow_read(RowTable *table, Bytes *columns, bool *passing, Error *error) {
    return read_column(table, FIELDS, columns, passing, error);
}

bool shadow_read_place(RowTable *table, bool *passing, Error *error) {
    Bytes place;
    if (!read_column(table, PLACE, &place, passing, error))
        return false;
    table->place = place.size ? (const char *)place.data : NULL;
    return true;
}

int shadow_touch(const RowTable *table) {
    return execute(table, "UPDATE " SHADOW " SET fields = NULL WHERE length(fields) < 0");
}

// SQLite tells a dropped table nothing more, not even of a rollback, so no rows may be pending.
int shadow_drop(RowTable *table) {
    if (table->session && session_has_pending_rows(table->session))
        return SQLITE_LOCKED;
    int code = execute(table, "DROP TABLE IF EXISTS " SHADOW);
    if (code == SQLITE_OK && table->session)
        session_drop_caches(table->session);
    return code;
}

int shadow_rename(sqlite3_vtab *vtab, const char *name) {
    const RowTable *table = (RowTable *)vtab;
    char *sql = sqlite3_mprintf("ALTER TABLE " SHADOW " RENAME TO \"%w_" SUFFIX "\"",
                                table->database, table->name, name);
    int code = sql ? sqlite3_exec(table->registry->db, sql, NULL, NULL, NULL) : SQLITE_NOMEM;
    sqlite3_free(sql);
    return code;
}

int shadow_is_name(const char *suffix) {
    return sqlite3_stricmp(suffix, SUFFIX) == 0;
}
