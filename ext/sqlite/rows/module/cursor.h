// The reading callbacks of the `lance` module.
#pragma once

#include "sqlite/api.h"

int lance_plan(sqlite3_vtab *vtab, sqlite3_index_info *query);
int lance_open(sqlite3_vtab *vtab, sqlite3_vtab_cursor **cursor);
int lance_close(sqlite3_vtab_cursor *cursor);
int lance_filter(sqlite3_vtab_cursor *cursor, int number, const char *text, int count,
                 sqlite3_value **arguments);
int lance_next(sqlite3_vtab_cursor *cursor);
int lance_eof(sqlite3_vtab_cursor *cursor);
int lance_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column);
int lance_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid);
