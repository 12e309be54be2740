// Joins a RowTable's session to SQLite's transactions and savepoints.
#pragma once

#include "sqlite/rows/table.h"

// `may_commit` says that the table takes changes without MemWAL too, as versions.

// Refuses a table, whose session is open, that can take no change at all.
MUST_USE bool transaction_check_writable(RowTable *table, bool may_commit, Error *error);
// Gives the session, ready for the table's rows, or NULL.
MUST_USE Session *transaction_session(RowTable *table, bool may_commit, Error *error);

// Whether the session is still ready for them.
static inline bool transaction_has_taken_up(const RowTable *table) {
    return table->registry->inserting == table && table->session &&
           session_has_pending_rows(table->session);
}

// The module's callbacks of the same names.
int transaction_begin(sqlite3_vtab *vtab);
int transaction_sync(sqlite3_vtab *vtab);
int transaction_commit(sqlite3_vtab *vtab);
int transaction_rollback(sqlite3_vtab *vtab);
int transaction_savepoint(sqlite3_vtab *vtab, int level);
int transaction_release(sqlite3_vtab *vtab, int level);
int transaction_rollback_to(sqlite3_vtab *vtab, int level);
