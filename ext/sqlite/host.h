// Between SQLite and the layers below it: interrupts go down and errors come up.
#pragma once

#include "sqlite/api.h"
#include "util/interrupt.h"

// Valid while the connection is open, on the thread that is running one of its statements.
Interrupt host_interrupt(sqlite3 *db);

// Fails if the scan that is starting was asked for by one of SQLite's own modules as it connects.
MUST_USE bool host_check_not_connecting(sqlite3 *db, Error *error);

// Never IOERR, BUSY, FULL or CORRUPT, which would act on the user's own transaction.
int host_code(const Error *error);

// Each hands the message to SQLite. The first two return host_code.
int host_fail(char **message, const Error *error);
int host_fail_table(sqlite3_vtab *table, const Error *error);
void host_fail_function(sqlite3_context *context, const Error *error);
