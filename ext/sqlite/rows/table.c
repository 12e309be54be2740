// The name, the session and the errors of a RowTable.
#include "sqlite/rows/table.h"

#include "sqlite/host.h"
#include "sqlite/rows/location.h"

// What SQLite gives to xCreate and xConnect.
enum {
    DATABASE_ARGUMENT = 1,
    NAME_ARGUMENT
};

bool row_table_init(RowTable *table, Registry *registry, const char *const *arguments,
                    Error *error) {
    table->registry = registry_retain(registry);
    table->database = arena_copy(&table->memory, bytes_of_text(arguments[DATABASE_ARGUMENT]));
    table->name = arena_copy(&table->memory, bytes_of_text(arguments[NAME_ARGUMENT]));
    return (table->database && table->name) || fail_no_memory(error);
}

// Once the last table of a transaction is dropped, nothing would say when to let go of the locks.
// The guards alone keep that transaction right.
static void leave_transaction(Registry *registry) {
    registry->joined_count--;
    for (size_t i = 0; registry->joined_count == 0 && i < registry->tables.count; i++)
        store_unlock(writer_store(registry->tables.items[i].session->writer));
}

void row_table_free(RowTable *table) {
    if (table->registry->planned == table)
        table->registry->planned = NULL;
    if (table->registry->inserting == table)
        table->registry->inserting = NULL;
    if (table->has_joined)
        leave_transaction(table->registry);
    registry_release(table->registry);
    wal_schema_free(table->schema);
    VECTOR_FREE(&table->marks);
    arena_free(&table->memory);
    sqlite3_free(table->base.zErrMsg);
}

Session *row_table_session(RowTable *table, Error *error) {
    if (table->breakage.kind != ERROR_NONE) {
        *error = table->breakage;
        fail_within(error, "table %s must be dropped and created again", table->name);
        return NULL;
    }
    Store *store;
    if (!table->session && location_open(table, &store, error))
        table->session = registry_session(table->registry, store, true, error);
    return table->session;
}

Writer *row_table_writer(RowTable *table, Error *error) {
    Session *session = row_table_session(table, error);
    return session ? session->writer : NULL;
}

bool row_table_check_writable(const RowTable *table, Error *error) {
    // SQLite itself would let a temp. table write on a read-only connection.
    sqlite3 *db = table->registry->db;
    return (sqlite3_db_readonly(db, "main") != 1 &&
            sqlite3_db_readonly(db, table->database) != 1) ||
           fail(error, "the database is read-only, so nothing is written to %s", table->uri);
}

// No column is named in the look-up: SQLite 3.53 crashes on one of an unconnected virtual table.
int sql_find_table(sqlite3 *db, const char *database, const char *name) {
    return sqlite3_table_column_metadata(db, database, name, NULL, NULL, NULL, NULL, NULL, NULL);
}

bool sql_fail_in_call(sqlite3 *db, int code, const char *action, Error *error) {
    return code == SQLITE_NOMEM ? fail_no_memory(error)
                                : fail(error, "cannot %s: %s", action, sqlite3_errmsg(db));
}

void row_table_advise(const RowTable *table, Error *error) {
    advice_add(error, table->name);
}

static void name_key(const RowTable *table, Error *error) {
    const Schema *columns = &table->columns;
    fail(error, "UNIQUE constraint failed:");
    for (size_t i = 0; i < columns->key_count; i++)
        fail(error, "%s%s %s.%s", error->message, i ? "," : "", table->name, columns->key[i]->name);
}

// A conflict must roll the transaction back only where running it again repeats nothing.
static int code_of(const RowTable *table, ErrorKind kind) {
    switch (kind) {
    case ERROR_KEY_TAKEN:
        return SQLITE_CONSTRAINT_PRIMARYKEY;
    case ERROR_NULL_REFUSED:
        return SQLITE_CONSTRAINT_NOTNULL;
    case ERROR_MISFIT:
        return SQLITE_MISMATCH;
    case ERROR_BUSY:
        return SQLITE_BUSY;
    case ERROR_UNDONE:
        return SQLITE_ABORT_ROLLBACK;
    case ERROR_CONFLICT:
        return table->registry->wrote ? SQLITE_ERROR : SQLITE_BUSY_SNAPSHOT;
    default:
        return SQLITE_ERROR;
    }
}

int row_table_fail(RowTable *table, Error *error) {
    int code = code_of(table, error->kind);
    if (error->kind == ERROR_KEY_TAKEN)
        name_key(table, error);
    else if (error->kind == ERROR_NULL_REFUSED)
        fail(error, "NOT NULL constraint failed: %s.%s", table->name, error->message);
    else if (error->kind != ERROR_CONFLICT || code != SQLITE_ERROR)
        row_table_advise(table, error);
    int plain = host_fail_table(&table->base, error);
    return plain == SQLITE_ERROR ? code : plain;
}
