// The cursor of lance_memtable: the module's callbacks of the same names.
#pragma once

#include "sqlite/rows/table.h"

// Says what to do instead of UPDATE and DELETE, and is false.
bool memtable_fail_for_change(const RowTable *table, Error *error);

int memtable_best_index(sqlite3_vtab *vtab, sqlite3_index_info *plan);
int memtable_open(sqlite3_vtab *vtab, sqlite3_vtab_cursor **cursor);
int memtable_close(sqlite3_vtab_cursor *cursor);
int memtable_filter(sqlite3_vtab_cursor *cursor, int plan, const char *plan_text, int count,
                    sqlite3_value **arguments);
int memtable_next(sqlite3_vtab_cursor *cursor);
int memtable_eof(sqlite3_vtab_cursor *cursor);
int memtable_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column);
int memtable_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid);
