// The schema that a stream or file declares, and how its fields pair up with ours.
#pragma once

#include "columnar/schema.h"
#include "format/arrow/types.h"

typedef struct StoredField StoredField;

struct StoredField {
    Bytes name;
    int32_t id; // -1 without one
    ArrowType type;
    StoredField *children;
    size_t child_count;
    size_t node;         // its place among the nodes of a batch
    size_t first_buffer; // its place among the buffers of the batch being decoded
};

typedef struct {
    Bytes key;
    Bytes value;
} StoredPair;

typedef struct {
    StoredField *fields;
    size_t field_count;
    StoredPair *metadata;
    size_t metadata_count;
    size_t node_count;
} StoredSchema;

// The result lives in the arena and borrows the bytes under `table`.
MUST_USE bool stored_schema_read(FlatTable table, int64_t version, Arena *arena,
                                 StoredSchema *schema, Error *error);

// Finds the fields of the top level, or of one struct, among their stored counterparts.
typedef struct {
    const StoredField *stored;
    size_t count;
    bool top_level;
    const char *marker;           // the name of the wanted field that is one, or NULL
    struct FieldIdentity *sorted; // NULL when both sides have the same fields in the same order
} FieldMatcher;

MUST_USE bool field_matcher_init(FieldMatcher *matcher, const StoredField *stored,
                                 size_t stored_count, const Field *fields, size_t field_count,
                                 bool top_level, Error *error);
// `position` is that of `field` among its siblings. `match` is NULL if it was not stored.
MUST_USE bool field_matcher_find(const FieldMatcher *matcher, const Field *field, size_t position,
                                 const StoredField **match, Error *error);
void field_matcher_free(FieldMatcher *matcher);
