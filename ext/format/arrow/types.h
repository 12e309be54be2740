// Arrow's types: how each is stored in a schema, and how many buffers it takes in a batch.
#pragma once

#include "columnar/field.h"
#include "format/arrow/flat_reader.h"
#include "util/buffer.h"

typedef struct {
    Type type;        // TYPE_UNSUPPORTED for one that we can only pass over; its `zone` stays NULL
    Bytes zone;       // TIMESTAMP
    const char *name; // NULL for a type newer than this code, whose buffers we cannot count
    uint32_t buffer_count;
    bool variadic;   // each batch says how many more buffers there are
    bool map;        // a LIST of pairs
    bool dictionary; // a batch holds only indices, and nothing for the field's children
    int64_t dictionary_id;
    Type index_type; // the members above describe the dictionary's items
} ArrowType;

ArrowType arrow_type_read(FlatTable field, int64_t version);

// Children are not compared.
bool arrow_type_equals(const ArrowType *stored, const Type *type);
void arrow_type_describe(const ArrowType *stored, char *text, size_t capacity);

// For any type but TYPE_UNSUPPORTED.
uint8_t arrow_type_tag(const Field *field);
void arrow_type_write(Buffer *out, size_t link, const Type *type);
