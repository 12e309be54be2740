// Asks a connection how it compares text.
#include "sqlite/dialect.h"

bool dialect_text_is_utf8(sqlite3 *db) {
    sqlite3_stmt *statement = NULL;
    bool is_utf8 =
        sqlite3_prepare_v2(db, "SELECT CAST('a' AS BLOB)", -1, &statement, NULL) == SQLITE_OK &&
        sqlite3_step(statement) == SQLITE_ROW && sqlite3_column_bytes(statement, 0) == 1;
    sqlite3_finalize(statement);
    return is_utf8;
}

void dialect_find_own_patterns(sqlite3 *db, bool *like, bool *glob) {
    sqlite3_stmt *functions = NULL;
    int code = sqlite3_prepare_v2(db, "PRAGMA function_list", -1, &functions, NULL);
    bool any = false;
    *like = *glob = true;
    while (functions && (code = sqlite3_step(functions)) == SQLITE_ROW) {
        any = true;
        if (sqlite3_column_int(functions, 1)) // it is built in
            continue;
        const char *name = (const char *)sqlite3_column_text(functions, 0);
        *like &= name && sqlite3_stricmp(name, "like") != 0;
        *glob &= name && sqlite3_stricmp(name, "glob") != 0;
    }
    sqlite3_finalize(functions);
    if (!any || code != SQLITE_DONE)
        *like = *glob = false;
}

bool dialect_folds_as_built_in(sqlite3 *db) {
    static const char sql[] =
        "SELECT 'e' COLLATE NOCASE IN (char(233), 'e ') OR char(201) COLLATE NOCASE = char(233) OR "
        "'e' COLLATE RTRIM IN (' e', 'e' || char(9), 'e' || char(160))";
    sqlite3_stmt *statement = NULL;
    bool is_built_in = sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK &&
                       sqlite3_step(statement) == SQLITE_ROW && !sqlite3_column_int(statement, 0);
    sqlite3_finalize(statement);
    return is_built_in;
}

static bool is_one_of(const char *name, const char *one, const char *other) {
    return sqlite3_stricmp(name, one) == 0 || sqlite3_stricmp(name, other) == 0;
}

bool dialect_knows_collations(sqlite3 *db) {
    sqlite3_stmt *collations = NULL;
    int code = sqlite3_prepare_v2(db, "PRAGMA collation_list", -1, &collations, NULL);
    bool any = false, unknown = false;
    while (collations && (code = sqlite3_step(collations)) == SQLITE_ROW) {
        const char *name = (const char *)sqlite3_column_text(collations, 1);
        any = true;
        if (!is_one_of(name, "uint", "decimal") && !is_one_of(name, "NOCASE", "RTRIM") &&
            sqlite3_stricmp(name, "BINARY") != 0)
            unknown |= sqlite3_strnicmp(name, "lance_", sizeof "lance_" - 1) != 0;
    }
    sqlite3_finalize(collations);
    return any && code == SQLITE_DONE && !unknown && dialect_folds_as_built_in(db);
}
