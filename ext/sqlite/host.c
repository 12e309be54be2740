// Interrupts, errors and trust, as the host's SQLite offers them.
#include "sqlite/host.h"

#include "util/text.h"

_Static_assert(SQLITE_VERSION_NUMBER >= 3040000, "the SQLite headers must be 3.40 or later");

// The tokenizer looks at the interrupt flag even in an empty statement, which costs no allocation
// and calls no authorizer.
static bool interrupts_parser(void *db) {
    sqlite3_stmt *none = NULL;
    return sqlite3_prepare_v2(db, "", -1, &none, NULL) == SQLITE_INTERRUPT;
}

Interrupt host_interrupt(sqlite3 *db) {
    return (Interrupt){interrupts_parser, db};
}

static void log_notice(const char *line) {
    sqlite3_log(SQLITE_NOTICE, "%s", line);
}

Interrupt host_interrupt_with_progress(sqlite3 *db, const char *call, ProgressLog *progress) {
    *progress = progress_start(log_notice, call);
    return (Interrupt){interrupts_parser, db, progress};
}

// What R-tree and FTS5 ask as they connect, up to the quote that closes the names.
static const struct {
    const char *opening, *names;
} shadow_queries[] = {
    {"SELECT length(data) FROM '", "%q'.'%q_node'"},
    {"SELECT stat FROM '", "%q'.sqlite_stat1 WHERE tbl = '%q_rowid'"},
    {"SELECT k, v FROM '", "%q'.'%q_config'"},
};

// Whether `text` starts with the names of a shadow table of one of the database's R-trees or FTS5
// tables. Where that cannot be found out, it is taken to.
static bool names_shadow_table(sqlite3 *db, const char *database, const char *names,
                               const char *text) {
    size_t plain = strcspn(database, "'");
    if (sqlite3_strnicmp(text, database, (int)plain) != 0 || text[plain] != '\'')
        return false;
    char *sql = sqlite3_mprintf("SELECT name, sql FROM \"%w\".sqlite_schema", database);
    sqlite3_stmt *objects = NULL;
    int code = sql ? sqlite3_prepare_v2(db, sql, -1, &objects, NULL) : SQLITE_NOMEM;
    bool found = false;
    while (objects && !found && (code = sqlite3_step(objects)) == SQLITE_ROW) {
        const char *definition = (const char *)sqlite3_column_text(objects, 1);
        if (definition && sqlite3_strlike("%virtual%using%rtree%", definition, 0) != 0 &&
            sqlite3_strlike("%virtual%using%fts5%", definition, 0) != 0 &&
            sqlite3_strlike("%virtual%using%geopoly%", definition, 0) != 0)
            continue;
        char *expected = sqlite3_mprintf(names, database, sqlite3_column_text(objects, 0));
        found = !expected || sqlite3_strnicmp(text, expected, (int)strlen(expected)) == 0;
        sqlite3_free(expected);
    }
    sqlite3_finalize(objects);
    sqlite3_free(sql);
    return found || code != SQLITE_DONE;
}

static bool is_shadow_query(sqlite3 *db, const char *sql) {
    for (size_t i = 0; i < COUNT_OF(shadow_queries); i++) {
        if (!text_starts_with(sql, shadow_queries[i].opening))
            continue;
        const char *database, *rest = sql + strlen(shadow_queries[i].opening);
        for (int number = 0; (database = sqlite3_db_name(db, number)); number++)
            if (names_shadow_table(db, database, shadow_queries[i].names, rest))
                return true;
    }
    return false;
}

// R-tree and FTS5 query their shadow tables as soon as a file's schema is listed. SQLite trusts
// those statements like the user's own, and a stranger's file can put us behind the names. No
// interface tells who prepared a statement, so they are known by their text.
bool host_check_not_connecting(sqlite3 *db, Error *error) {
    for (sqlite3_stmt *statement = NULL; (statement = sqlite3_next_stmt(db, statement));) {
        const char *sql = sqlite3_stmt_busy(statement) ? sqlite3_sql(statement) : NULL;
        if (sql && is_shadow_query(db, sql))
            return fail(error, "a Lance table cannot be the shadow table of an R-tree or FTS5");
    }
    return true;
}

int host_code(const Error *error) {
    switch (error->kind) {
    case ERROR_NO_MEMORY:
        return SQLITE_NOMEM;
    case ERROR_INTERRUPTED:
        return SQLITE_INTERRUPT;
    default:
        return SQLITE_ERROR;
    }
}

int host_fail(char **message, const Error *error) {
    *message = sqlite3_mprintf("%s", error->message);
    return host_code(error);
}

int host_fail_table(sqlite3_vtab *table, const Error *error) {
    sqlite3_free(table->zErrMsg);
    return host_fail(&table->zErrMsg, error);
}

void host_fail_function(sqlite3_context *context, const Error *error) {
    sqlite3_result_error(context, error->message, -1);
    sqlite3_result_error_code(context, host_code(error));
}
