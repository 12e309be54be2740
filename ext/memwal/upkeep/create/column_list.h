// A list of columns as CREATE TABLE spells it, such as
//
//     id INTEGER PRIMARY KEY, body TEXT NOT NULL, tags TEXT[], vec FLOAT[3], seen timestamp:ms:UTC
#pragma once

#include "columnar/schema.h"

// The schema lives in the arena. An error points at the mistake.
MUST_USE bool column_list_parse(const char *text, Arena *arena, Schema *schema, Error *error);

// Reads names with commas between them, and finds each as schema_find_column does.
MUST_USE bool column_names_parse(const char *text, const Schema *schema, Arena *arena,
                                 const Field ***fields, size_t *count, Error *error);

// The top-level field of that name, or else the only one that differs from it just in case.
MUST_USE bool schema_find_column(const Schema *schema, const char *name, const Field **field,
                                 Error *error);
