// What a host may have changed about the way that text compares. Each says false where it cannot
// find out, as under an authorizer that refuses it.
#pragma once

#include "sqlite/api.h"

#include <stdbool.h>

// Whether the connection holds text in UTF-8.
bool dialect_text_is_utf8(sqlite3 *db);
// Whether LIKE and GLOB are SQLite's own. Under `case_sensitive_like` the first is not.
void dialect_find_own_patterns(sqlite3 *db, bool *like, bool *glob);
// A host may have put collations of its own, which know Unicode, in place of NOCASE and RTRIM.
bool dialect_folds_as_built_in(sqlite3 *db);
// Whether all its collations are SQLite's, its shell's or ours.
bool dialect_knows_collations(sqlite3 *db);
