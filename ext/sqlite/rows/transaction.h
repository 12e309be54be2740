// Joins a RowTable's session to SQLite's transactions and savepoints.
#pragma once

#include "sqlite/rows/table.h"

// Call in xUpdate before each row. Gives the session, ready for the table's rows, or NULL.
MUST_USE Session *transaction_session(RowTable *table, Error *error);

// The module's callbacks of the same names.
int transaction_begin(sqlite3_vtab *vtab);
int transaction_sync(sqlite3_vtab *vtab);
int transaction_commit(sqlite3_vtab *vtab);
int transaction_rollback(sqlite3_vtab *vtab);
int transaction_savepoint(sqlite3_vtab *vtab, int level);
int transaction_release(sqlite3_vtab *vtab, int level);
int transaction_rollback_to(sqlite3_vtab *vtab, int level);
