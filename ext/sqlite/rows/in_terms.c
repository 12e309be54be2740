// Reads the SQL of statements, views and triggers token by token.
#include "sqlite/rows/in_terms.h"

#include "sqlite/dialect.h"
#include "sqlite/rows/statements.h"
#include "util/bytes.h"
#include "util/vector.h"

#include <string.h>

// ---- One text

static bool is_blank(const char *at) {
    return strchr(" \t\n\f\r", *at) || strncmp(at, "--", 2) == 0 || strncmp(at, "/*", 2) == 0;
}

static const char *next_token(const char *at) {
    do
        at = sql_skip_token(at);
    while (*at && is_blank(at));
    return at;
}

static bool is_name(const char *at) {
    size_t length = sql_word_length(at);
    return length && !sqlite3_keyword_check(at, (int)length);
}

static bool names_built_in(sqlite3 *db, const char *at) {
    at += strchr("'\"`[", *at) && *at;
    return sql_is_word(at, "BINARY") || ((sql_is_word(at, "NOCASE") || sql_is_word(at, "RTRIM")) &&
                                         dialect_folds_as_built_in(db));
}

// Each counts open parentheses.
typedef struct {
    size_t all, with_comma;
    size_t around_in, around_row_in; // SIZE_MAX outside one
    uint64_t calls;                  // a bit for each, set if it is a function's
} Nesting;

// True if it ends what may be a row value.
static bool close_parenthesis(Nesting *open) {
    bool is_row = open->with_comma >= open->all-- && !(open->calls & 1);
    open->calls >>= 1;
    open->with_comma = size_min(open->with_comma, open->all);
    if (open->all <= open->around_in)
        open->around_in = SIZE_MAX;
    if (open->all <= open->around_row_in)
        open->around_row_in = SIZE_MAX;
    return is_row;
}

static unsigned find_in_text(sqlite3 *db, const char *sql) {
    Nesting open = {.around_in = SIZE_MAX, .around_row_in = SIZE_MAX};
    unsigned found = 0;
    bool has_or = false, has_hosts = false;
    for (const char *at = sql, *last = ""; *at; last = at, at = next_token(at)) {
        if (*at == '(') {
            open.calls = open.calls << 1 | is_name(last);
            open.all++;
        } else if (*at == ',') {
            open.with_comma = open.all;
        } else if (*at == ')' && open.all) {
            if (!close_parenthesis(&open) || !sql_is_word(next_token(at), "IN"))
                continue;
            found |= IN_OF_ROW;
            open.around_row_in = size_min(open.around_row_in, open.all);
        } else if (sql_is_word(at, "IN")) {
            open.around_in = size_min(open.around_in, open.all);
        } else if (sql_is_word(at, "COLLATE")) {
            bool is_hosts = !names_built_in(db, next_token(at));
            found |= open.all > open.around_row_in ? IN_OF_ROW_COLLATED : 0;
            found |= open.all > open.around_in && is_hosts ? IN_UNDER_HOSTS_COLLATION : 0;
            has_hosts |= is_hosts;
        }
        has_or |= sql_is_word(at, "OR");
    }
    // SQLite makes an IN of `a = x OR a = y`, and drops the collations of x and y.
    return found | (has_or && has_hosts ? IN_UNDER_HOSTS_COLLATION : 0);
}

// A name with a quote in it has several spellings.
static bool may_mention(const char *sql, const char *name) {
    size_t length = strlen(name);
    for (const char *at = sql; *at; at = sql_skip_token(at)) {
        const char *start = at + (strchr("'\"`[", *at) != NULL);
        if (sqlite3_strnicmp(start, name, (int)length) == 0 && !sql_word_length(start + length))
            return true;
    }
    return strpbrk(name, "'\"`") != NULL;
}

// ---- Views and triggers

typedef struct {
    char *name; // NULL for a trigger, which any write may fire by way of a foreign key
    char *sql;
    bool is_reached, is_read;
} Definition;

typedef VECTOR(Definition) Definitions;

static int add_definition(Definitions *all, sqlite3_stmt *row) {
    bool is_view = sqlite3_column_int(row, 0);
    const unsigned char *name = sqlite3_column_text(row, 1), *sql = sqlite3_column_text(row, 2);
    Definition *added = name && sql ? VECTOR_PUSH(all) : NULL;
    if (!added)
        return SQLITE_NOMEM;
    *added = (Definition){is_view ? sqlite3_mprintf("%s", name) : NULL, sqlite3_mprintf("%s", sql)};
    return added->sql && (added->name || !is_view) ? SQLITE_OK : SQLITE_NOMEM;
}

static int list_definitions(sqlite3 *db, const char *database, Definitions *all) {
    char *sql = sqlite3_mprintf("SELECT type = 'view', name, sql FROM \"%w\".sqlite_schema "
                                "WHERE type IN ('view', 'trigger') AND name || sql NOT NULL",
                                database);
    sqlite3_stmt *rows = NULL;
    int code = sql ? sqlite3_prepare_v2(db, sql, -1, &rows, NULL) : SQLITE_NOMEM;
    while (code == SQLITE_OK && (code = sqlite3_step(rows)) == SQLITE_ROW)
        code = add_definition(all, rows);
    sqlite3_finalize(rows);
    sqlite3_free(sql);
    // A host that hides its schema from all queries would otherwise lose every join on text.
    return code == SQLITE_DONE || code == SQLITE_AUTH ? SQLITE_OK : code;
}

// A view or trigger outside temp uses only its own database, on which the statement holds a lock.
static bool may_be_in_use(sqlite3 *db, const char *database) {
    return strcmp(database, "temp") == 0 ? sqlite3_db_filename(db, database) != NULL
                                         : sqlite3_txn_state(db, database) > SQLITE_TXN_NONE;
}

static unsigned read_text(sqlite3 *db, const char *sql, bool writes, Definitions *all) {
    for (size_t i = 0; i < all->count; i++) {
        Definition *other = &all->items[i];
        other->is_reached =
            other->is_reached || (other->name ? may_mention(sql, other->name) : writes);
    }
    return find_in_text(db, sql);
}

static unsigned find_in_all(sqlite3 *db, Definitions *all) {
    unsigned found = 0;
    for (sqlite3_stmt *statement = NULL; (statement = sqlite3_next_stmt(db, statement));)
        if (sqlite3_stmt_busy(statement) && sqlite3_sql(statement))
            found |= read_text(db, sqlite3_sql(statement), !sqlite3_stmt_readonly(statement), all);
    for (size_t i = 0; i < all->count;) {
        Definition *next = &all->items[i++];
        if (!next->is_reached || next->is_read)
            continue;
        next->is_read = true;
        found |= read_text(db, next->sql, false, all);
        i = 0;
    }
    return found;
}

int running_in_terms(sqlite3 *db, unsigned *found) {
    Definitions all = {0};
    int code = SQLITE_OK;
    const char *database;
    for (int i = 0; code == SQLITE_OK && (database = sqlite3_db_name(db, i)); i++)
        if (may_be_in_use(db, database))
            code = list_definitions(db, database, &all);
    if (code == SQLITE_OK)
        *found = find_in_all(db, &all);
    for (size_t i = 0; i < all.count; i++) {
        sqlite3_free(all.items[i].name);
        sqlite3_free(all.items[i].sql);
    }
    VECTOR_FREE(&all);
    return code;
}
