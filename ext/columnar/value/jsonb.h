// The binary form in which Lance stores a JSON column. It is not SQLite's JSONB. A container is a
// header, an entry for each element with its kind and size, and then the elements. An object has
// all its keys, sorted, and then all its values. Numbers are big-endian.
#pragma once

#include "columnar/column.h"
#include "util/json_reader.h"

enum {
    JSONB_SCALAR = 1,
    JSONB_OBJECT = 2,
    JSONB_ARRAY = 4,
    JSONB_HEADER_SHIFT = 29, // of those, above the count

    JSONB_NULL = 0,
    JSONB_STRING = 1,
    JSONB_NUMBER = 2,
    JSONB_FALSE = 3,
    JSONB_TRUE = 4,
    JSONB_CONTAINER = 5,
    JSONB_ENTRY_SHIFT = 28, // of those, above the size

    JSONB_ZERO = 0x00,
    JSONB_NAN = 0x10,
    JSONB_INFINITY = 0x20,
    JSONB_MINUS_INFINITY = 0x30,
    JSONB_SIGNED = 0x40,
    JSONB_UNSIGNED = 0x50,
    JSONB_DOUBLE = 0x60,

    JSONB_WORD = 4
};

// Appends the document as compact JSON text, which is at most a few times as long.
MUST_USE bool jsonb_to_text(Bytes stored, Buffer *out, Error *error);

// Both append the bytes that Lance would make: of the reader's next value, or of a whole text.
MUST_USE bool jsonb_take(JsonReader *reader, Buffer *out, Error *error);
MUST_USE bool jsonb_from_text(Bytes text, Buffer *out, Error *error);
// The same for each slot of a JSON column. The caller frees `stored` whatever the outcome.
MUST_USE bool jsonb_from_column(const Column *texts, Column *stored, Error *error);
