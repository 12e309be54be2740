// Tells INSERT from UPDATE and DELETE by the text of the running statements.
#include "sqlite/rows/statements.h"

#include <string.h>

static const char *skip_past(const char *at, const char *end) {
    const char *found = strstr(at, end);
    return found ? found + strlen(end) : at + strlen(at);
}

size_t sql_word_length(const char *at) {
    size_t length = 0;
    while (
        (unsigned char)at[length] >= 0x80 ||
        (at[length] &&
         strchr("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_$:@", at[length])))
        length++;
    return length;
}

const char *sql_skip_token(const char *at) {
    if (at[0] == '-' && at[1] == '-')
        return skip_past(at, "\n");
    if (at[0] == '/' && at[1] == '*')
        return skip_past(at + 2, "*/");
    if (*at == '[')
        return skip_past(at, "]");
    if (strchr("'\"`", *at))
        return skip_past(at + 1, (const char[]){*at, 0});
    return at + (sql_word_length(at) ? sql_word_length(at) : 1);
}

bool sql_is_word(const char *at, const char *word) {
    return sql_word_length(at) == strlen(word) &&
           sqlite3_strnicmp(at, word, (int)strlen(word)) == 0;
}

// The first of these reserved words decides, since none can occur in a leading WITH clause.
static void classify(const char *sql, RunningWrites *writes) {
    for (const char *at = sql; *at; at = sql_skip_token(at)) {
        bool inserts = sql_is_word(at, "INTO") || sql_is_word(at, "CREATE");
        bool changes = sql_is_word(at, "UPDATE") || sql_is_word(at, "DELETE");
        writes->inserting |= inserts;
        writes->changing |= changes;
        if (inserts || changes)
            return;
    }
}

RunningWrites running_writes(sqlite3 *db) {
    RunningWrites writes = {0};
    for (sqlite3_stmt *statement = NULL; (statement = sqlite3_next_stmt(db, statement));) {
        if (!sqlite3_stmt_busy(statement) || sqlite3_stmt_readonly(statement))
            continue;
        const char *sql = sqlite3_sql(statement);
        if (sql)
            classify(sql, &writes);
        else
            writes.changing = true;
    }
    return writes;
}

// The count of steps is brought up to date each time that a statement returns.
bool running_statement_is_new(sqlite3 *db) {
    size_t running = 0;
    bool is_new = false;
    for (sqlite3_stmt *statement = NULL; (statement = sqlite3_next_stmt(db, statement));) {
        if (!sqlite3_stmt_busy(statement))
            continue;
        running++;
        is_new = sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_VM_STEP, 0) == 0;
    }
    return running == 1 && is_new;
}
