// Looks for triggers in the programs of the running statements, and in the schemas.
#include "sqlite/host.h"

#include <string.h>

enum {
    TEMP_DATABASE = 1,
    OPCODE_COLUMN = 1 // of EXPLAIN
};

// Sets `found` if a row has `wanted` in that column, or if the query fails, as an EXPLAIN does
// while FTS5 reads its content table. Frees `sql`.
static bool search(sqlite3 *db, char *sql, int column, const char *wanted, bool *found,
                   Error *error) {
    sqlite3_stmt *query = NULL;
    int code = sql ? sqlite3_prepare_v2(db, sql, -1, &query, NULL) : SQLITE_NOMEM;
    while (query && (code = sqlite3_step(query)) == SQLITE_ROW) {
        const char *text = (const char *)sqlite3_column_text(query, column);
        if (!text)
            code = SQLITE_NOMEM;
        if (!text || strcmp(text, wanted) == 0)
            break;
    }
    sqlite3_finalize(query);
    sqlite3_free(sql);
    *found = code != SQLITE_DONE;
    if (code == SQLITE_INTERRUPT)
        return fail_as(error, ERROR_INTERRUPTED, "interrupted");
    return code != SQLITE_NOMEM || fail_no_memory(error);
}

// No interface tells what a statement is doing, but its program shows whether it calls others.
static bool find_calling_statement(sqlite3 *db, bool *found, Error *error) {
    *found = false;
    for (sqlite3_stmt *statement = NULL; !*found && (statement = sqlite3_next_stmt(db, statement));)
        if (sqlite3_stmt_busy(statement) && !sqlite3_stmt_readonly(statement) &&
            !search(db, sqlite3_mprintf("EXPLAIN %s", sqlite3_sql(statement)), OPCODE_COLUMN,
                    "Program", found, error))
            return false;
    return true;
}

bool stored_trigger_may_run(sqlite3 *db, bool *may_run, Error *error) {
    bool calls;
    *may_run = false;
    if (!find_calling_statement(db, &calls, error))
        return false;
    const char *name;
    for (int number = 0; calls && !*may_run && (name = sqlite3_db_name(db, number)); number++)
        if (number != TEMP_DATABASE &&
            !search(db, sqlite3_mprintf("SELECT lower(type) FROM \"%w\".sqlite_schema", name), 0,
                    "trigger", may_run, error))
            return false;
    return true;
}
