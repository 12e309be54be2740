// Between SQLite and the layers below it: interrupts go down and errors come up.
#pragma once

#include "sqlite/api.h"
#include "util/error.h"
#include "util/interrupt.h"

// Valid while the connection is open, on the thread that is running one of its statements.
Interrupt host_interrupt(sqlite3 *db);

// The same for a call that reports its progress to sqlite3_log. It is valid as long as `progress`.
Interrupt host_interrupt_with_progress(sqlite3 *db, const char *call, ProgressLog *progress);

// Fails if the scan that is starting was asked for by one of SQLite's own modules as it connects.
MUST_USE bool host_check_not_connecting(sqlite3 *db, Error *error);

// Never IOERR, BUSY, FULL or CORRUPT, which would act on the user's own transaction.
int host_code(const Error *error);

// Each hands the message to SQLite. The first two return host_code.
int host_fail(char **message, const Error *error);
int host_fail_table(sqlite3_vtab *table, const Error *error);
void host_fail_function(sqlite3_context *context, const Error *error);

// Adds to the message. `table` is the name of the virtual table that met the error, or NULL.
void advice_add(Error *error, const char *table);

// Gives a connection the collations that the columns of our tables are declared with.
int collations_register(sqlite3 *db);

// Whether what a scan gives may be on its way into a stranger's file. SQLITE_VTAB_DIRECTONLY is no
// answer for a table of which only one column is private, nor where a trigger has FTS5 do the
// reading, whose statements pass for the user's own.
// Sets `may_run` if a statement under way has triggers, and a database other than temp stores one.
MUST_USE bool stored_trigger_may_run(sqlite3 *db, bool *may_run, Error *error);
