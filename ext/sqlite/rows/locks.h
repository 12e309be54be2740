// SQLite has virtual tables write before it asks for the lock that its own commit needs, and rows
// in a WAL cannot be taken back. So we take that lock first.
#pragma once

#include "sqlite/api.h"

// For xSync. It waits as PRAGMA busy_timeout says, and returns SQLite's code.
int locks_take_for_commit(sqlite3 *db);

// In milliseconds, as a Patience asks for it.
int locks_busy_timeout(void *db);
