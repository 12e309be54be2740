// What must hold before a table gives rows.
#pragma once

#include "sqlite/rows/module/table.h"

// Opens a cursor on the session that the table reads through, unless it may not be read.
MUST_USE bool access_open(LanceTable *table, SessionCursor *cursor, Error *error);
void access_close(LanceTable *table, SessionCursor *cursor);

// For a plan: what the table's session has last read, or NULL. If that is nothing and it
// `may_read`, it tries to, and leaves any error for the statement to meet.
ViewCache *access_cache(LanceTable *table, bool may_read);

// Fails unless the view still has the declared columns, and sets the table's `positions`.
MUST_USE bool access_find_columns(LanceTable *table, const View *view, Error *error);
