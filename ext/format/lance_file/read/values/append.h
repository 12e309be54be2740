// Appends stored values of each plain shape to a column, for files of every version.
//
// `room` is a soft bound in bytes: those that take it append at least one value, stop soon after it
// is used up, and set `*done`.
#pragma once

#include "format/lance_file/read/values/encoding.h"

// Values of a fixed width, in Arrow's layout.
typedef struct {
    const uint8_t *data; // NULL if the items of the innermost vectors are all null
    const uint8_t *item_validity[LIMIT_VECTOR_DEPTH]; // for each layer of vectors, or NULL
    bool byte_for_bool;
} FixedValues;

// Strings or binary: value `i` lies between `offsets[i]` and `offsets[i + 1]`, which ascend.
typedef struct {
    const uint8_t *data;
    const uint64_t *offsets;
    const SymbolTable *symbols; // NULL unless they are FSST codes
} VariableValues;

MUST_USE bool append_nulls(Decoding *decoding, size_t count, Column *out, Error *error);
MUST_USE bool append_fixed(Decoding *decoding, const FixedValues *values, size_t first,
                           size_t count, Column *out, Error *error);
MUST_USE bool append_variable(Decoding *decoding, VariableValues values, size_t count, size_t room,
                              Column *out, size_t *done, Error *error);
// The indices are known to lie inside the dictionary.
MUST_USE bool append_indexed(Decoding *decoding, const Column *dictionary, const uint32_t *indices,
                             size_t count, size_t room, Column *out, size_t *done, Error *error);
// One value as a full-zip page stores it.
MUST_USE bool append_zipped(Decoding *decoding, const Encoding *encoding, Bytes stored, Column *out,
                            Error *error);

// How many of the values fit the room; at least one.
size_t count_fitting(const uint64_t *offsets, size_t count, size_t room);
