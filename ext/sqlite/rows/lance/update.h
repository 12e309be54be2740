// INSERT, UPDATE and DELETE on the merged view of a `lance` table.
#pragma once

#include "sqlite/rows/lance/table.h"

// Fails unless the table takes writes at all.
MUST_USE bool lance_check_writable(LanceTable *table, Error *error);

int lance_update(sqlite3_vtab *vtab, int count, sqlite3_value **values, sqlite3_int64 *rowid);
