// The small, flat schemas of an index's files.
#pragma once

#include "columnar/schema.h"

typedef struct {
    const char *name;
    const char *logical_type;
    bool nullable;
} IndexField;

typedef struct {
    const char *key;
    const char *value;
} IndexSetting;

// The fields get ids from 0. The schema is in the arena, and borrows the texts.
MUST_USE bool index_schema_build(const IndexField *fields, size_t field_count,
                                 const IndexSetting *metadata, size_t metadata_count, Arena *arena,
                                 Schema *schema, Error *error);
