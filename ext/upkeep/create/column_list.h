// A list of columns as CREATE TABLE spells it, such as
//
//     id INTEGER PRIMARY KEY, body TEXT NOT NULL, tags TEXT[], vec FLOAT[3], seen timestamp:ms:UTC
#pragma once

#include "columnar/schema.h"

// The schema lives in the arena. An error points at the mistake.
MUST_USE bool column_list_parse(const char *text, Arena *arena, Schema *schema, Error *error);

// Finds top-level columns by one name as it is, or by names with commas between them, which may be
// quoted. Case matters only between columns that differ in nothing else.
MUST_USE bool column_names_parse(const char *text, const Schema *schema, Arena *arena,
                                 const Field ***fields, size_t *count, Error *error);
