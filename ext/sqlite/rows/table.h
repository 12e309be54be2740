// A virtual table that shows a Lance table's rows, and may write to it.
#pragma once

#include "sqlite/rows/registry.h"

struct RowTable {
    sqlite3_vtab base;
    Registry *registry;
    Arena memory;
    const char *database;
    const char *name;
    const char *uri;
    const char *place; // where a relative uri led at CREATE, or NULL; see location.h
    WriterOptions options;
    bool no_catalog;   // as for commit_check
    Schema columns;    // as declared; none when the table is broken
    bool takes_writes; // by its kind of view
    WalSchema *schema; // of the rows that it writes to a WAL; NULL if it can write none
    Error unwritable;  // why, when it is NULL
    Error breakage;    // unless its kind is ERROR_NONE, the table can only be dropped
    Session *session;  // NULL until first used

    bool has_joined;     // SQLite will tell it when the transaction ends
    bool is_written;     // it has joined for a statement of the user's that writes to it
    bool has_savepoints; // and of rollbacks to any of them, which CREATE alone does not bring
    bool synced_rows;
    VECTOR(uint64_t) marks; // the session's, at each savepoint
};

// Starts a zeroed table from the arguments of xCreate or xConnect. Free it whatever the outcome.
MUST_USE bool row_table_init(RowTable *table, Registry *registry, const char *const *arguments,
                             Error *error);
// Frees the members, and not the struct.
void row_table_free(RowTable *table);

// Both give NULL with the reason why the table cannot be used, and use no network.
MUST_USE Session *row_table_session(RowTable *table, Error *error);
MUST_USE Writer *row_table_writer(RowTable *table, Error *error);
// Refuses a read-only connection.
MUST_USE bool row_table_check_writable(const RowTable *table, Error *error);

// SQLITE_OK if the name is that of a table, virtual or not, and no view. A NULL database is any.
int sql_find_table(sqlite3 *db, const char *database, const char *name);
// Says that a call to SQLite gave `code`, as "cannot ACTION: why", and is false.
bool sql_fail_in_call(sqlite3 *db, int code, const char *action, Error *error);

// Adds the advice that the error's kind calls for.
void row_table_advise(const RowTable *table, Error *error);
// The same, and hands the error to SQLite, in its own words and codes where it has any.
int row_table_fail(RowTable *table, Error *error);
