// What must hold before a table gives rows.
#pragma once

#include "sqlite/rows/module/table.h"

// For a cursor that is being opened: the session that it reads through, or NULL if it may not.
MUST_USE Session *access_open(LanceTable *table, Error *error);
void access_close(LanceTable *table, Session *session);

// Fails unless the view still has the declared columns, and sets the table's `positions`.
MUST_USE bool access_find_columns(LanceTable *table, const View *view, Error *error);
