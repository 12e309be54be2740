// A table's fields as a tree. A Schema lives in an arena and borrows the messages it was built on.
#pragma once

#include "columnar/type.h"
#include "schema.pb-c.h"
#include "util/arena.h"

typedef struct Field Field;

struct Field {
    const char *name;
    const char *logical_type;
    int32_t id; // -1 for the item of a FIXED_LIST, which Lance does not count as a field
    bool nullable;
    Type type;
    Field *children; // the members of a STRUCT, or the one item of a LIST or FIXED_LIST
    size_t child_count;
    const Pb__Field *message; // NULL for the item of a FIXED_LIST
    const char *refusal;      // why the type is TYPE_UNSUPPORTED, if logical_type does not show it
    const Field **by_name;    // the members of a STRUCT, in the order of their names
};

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

// The first field at or under `field` whose type is TYPE_UNSUPPORTED, or NULL.
const Field *field_find_unsupported(const Field *field);

// The member of a STRUCT with exactly this name, or NULL.
const Field *field_find_member(const Field *field, Bytes name);

// At any depth; NULL if there is none.
const Field *schema_find_by_id(const Schema *schema, int32_t id);
