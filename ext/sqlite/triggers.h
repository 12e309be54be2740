// Whether what a scan gives may be on its way into a stranger's file. SQLITE_VTAB_DIRECTONLY is no
// answer for a table of which only one column is private, nor where a trigger has FTS5 do the
// reading, whose statements pass for the user's own.
#pragma once

#include "sqlite/api.h"
#include "util/error.h"

// Sets `may_run` if a statement under way has triggers, and a database other than temp stores one.
MUST_USE bool stored_trigger_may_run(sqlite3 *db, bool *may_run, Error *error);
