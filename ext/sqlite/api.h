// SQLite's routines, reached through the table that the host passes to the entry point.
#pragma once

#include <sqlite3ext.h>
#include <stddef.h>

SQLITE_EXTENSION_INIT3
