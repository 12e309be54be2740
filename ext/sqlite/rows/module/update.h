// INSERT, UPDATE and DELETE.
#pragma once

#include "sqlite/rows/module/table.h"

// Refuses the running statement, which is about to write to the table, if it cannot.
MUST_USE bool lance_check_statement(LanceTable *table, Error *error);
// Refuses a scan of a lance_memtable that may be that of an UPDATE or DELETE.
MUST_USE bool memtable_check_scan(const LanceTable *table, Error *error);

int lance_update(sqlite3_vtab *vtab, int count, sqlite3_value **values, sqlite3_int64 *rowid);
