// What the connection's running statements are doing. A virtual table is told of an UPDATE or
// DELETE only for rows that match, and has to find out this way that one is under way.
#pragma once

#include "sqlite/api.h"

#include <stdbool.h>

typedef struct {
    bool inserting;
    bool changing; // UPDATE or DELETE
} RunningWrites;

RunningWrites running_writes(sqlite3 *db);

// Whether only one statement is running, and it has yet to return for the first time.
bool running_statement_is_new(sqlite3 *db);
