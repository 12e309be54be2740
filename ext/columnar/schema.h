// A table's fields as a tree. A Schema lives in an arena and borrows the messages it was built on.
#pragma once

#include "columnar/field.h"
#include "util/arena.h"

typedef struct {
    Field *fields; // the top level
    size_t field_count;
    Pb__Field **messages; // every field, depth first, as files store them
    size_t message_count;
    Pb__Entry **metadata;
    size_t metadata_count;
    const Field **key; // the primary key in its order; members may be nested
    size_t key_count;
    const Field **by_id; // message_count fields, ascending
} Schema;

// Checks ids, parents and the limits on depth and width. A type we cannot hold is no error here.
MUST_USE bool schema_build(Pb__Field **messages, size_t message_count, Pb__Entry **metadata,
                           size_t metadata_count, Arena *arena, Schema *schema, Error *error);

// An entry of metadata, which borrows both texts.
Pb__Entry metadata_entry(const char *key, const char *value);

// Whether it has the fields of `earlier` as they were, and after them at most nullable columns.
bool schema_extends(const Schema *schema, const Schema *earlier);

// At any depth; NULL if there is none.
const Field *schema_find_by_id(const Schema *schema, int32_t id);
