// Beside a virtual table T stands the ordinary table T_columns. Its one row holds the table's
// columns, so that it can be declared without reaching its storage, and its place.
#pragma once

#include "sqlite/rows/table.h"

MUST_USE bool shadow_create(const RowTable *table, Bytes columns, Error *error);
// `columns` lives in the table's memory. Sets `passing` for a failure, such as a lock, that the
// next attempt may not meet.
MUST_USE bool shadow_read(RowTable *table, Bytes *columns, bool *passing, Error *error);
// Sets the table's place. Tables of earlier releases have none.
MUST_USE bool shadow_read_place(RowTable *table, bool *passing, Error *error);
// Runs a statement on it that may abort and changes nothing. Returns SQLite's code.
int shadow_touch(const RowTable *table);

// For xDestroy, which then disconnects if this gives SQLITE_OK. It refuses while rows are pending.
int shadow_drop(RowTable *table);
// xRename and xShadowName.
int shadow_rename(sqlite3_vtab *vtab, const char *name);
int shadow_is_name(const char *suffix);
