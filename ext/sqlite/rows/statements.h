// What the connection's running statements are doing. A virtual table is told of an UPDATE or
// DELETE only for rows that match, and has to find out this way that one is under way.
#pragma once

#include "sqlite/api.h"

#include <stdbool.h>
#include <stddef.h>

// A token of SQL is a word, a quoted text or name, a comment, or any other single character.
const char *sql_skip_token(const char *at);
size_t sql_word_length(const char *at);
bool sql_is_word(const char *at, const char *word);

typedef struct {
    bool inserting;
    bool changing; // UPDATE or DELETE
} RunningWrites;

RunningWrites running_writes(sqlite3 *db);

// Whether only one statement is running, and it has yet to return for the first time.
bool running_statement_is_new(sqlite3 *db);
