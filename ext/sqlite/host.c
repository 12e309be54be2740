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

// R-tree and FTS5 query their shadow tables as soon as a file's schema is listed. SQLite trusts
// those statements like the user's own, and a stranger's file can put us behind the names. No
// interface tells who prepared a statement, so they are known by their text.
bool host_check_not_connecting(sqlite3 *db, Error *error) {
    static const char *const openings[] = {"SELECT length(data) FROM '", "SELECT stat FROM '",
                                           "SELECT k, v FROM '"};
    for (sqlite3_stmt *statement = NULL; (statement = sqlite3_next_stmt(db, statement));) {
        const char *sql = sqlite3_stmt_busy(statement) ? sqlite3_sql(statement) : NULL;
        for (size_t i = 0; sql && i < COUNT_OF(openings); i++)
            if (text_starts_with(sql, openings[i]))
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
