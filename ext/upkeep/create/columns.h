// Columns and their names, as SQL spells them.
#pragma once

#include "columnar/schema.h"
#include "upkeep/create/tokens.h"

// A list of columns as CREATE TABLE spells it, such as
//
//     id INTEGER PRIMARY KEY, body TEXT NOT NULL, tags TEXT[], vec FLOAT[3], seen timestamp:ms:UTC
//
// The schema lives in the arena. An error points at the mistake.
MUST_USE bool column_list_parse(const char *text, Arena *arena, Schema *schema, Error *error);
// The same for the rest of a longer text.
MUST_USE bool column_list_take(Tokens *tokens, Schema *schema, Error *error);

// Refuses a name that no new column may have, and points at `at`.
MUST_USE bool column_name_check(const Tokens *tokens, const char *at, const char *name,
                                Error *error);

// The top-level field of that name, or else the only one that differs from it just in case, or
// NULL.
const Field *column_named(const Schema *schema, Bytes name);
// The same with an error.
MUST_USE bool column_find(const Schema *schema, const char *name, const Field **field,
                          Error *error);

// Finds top-level columns by one name as it is, or by names with commas between them, which may be
// quoted. Case matters only between columns that differ in nothing else.
MUST_USE bool column_names_parse(const char *text, const Schema *schema, Arena *arena,
                                 const Field ***fields, size_t *count, Error *error);
