// The value slots of one chunk of version 2.1 or 2.2. They are unpacked when the chunk is read, but
// FSST, dictionaries and each value's own compression wait until a slot is asked for.
#pragma once

#include "format/lance_file/read/values/append.h"

typedef enum {
    VALUES_NONE, // every slot is null
    VALUES_CONSTANT,
    VALUES_INDEXED,
    VALUES_FIXED,
    VALUES_VARIABLE,
    VALUES_ZIPPED, // each as a full-zip page stores it, between its offsets
} ValuesKind;

// A zeroed one is empty, and one in use keeps its memory for the next chunk.
typedef struct {
    ValuesKind kind;
    const Encoding *encoding;
    const Column *dictionary; // INDEXED, and CONSTANT with one item
    Buffer data;
    FixedValues fixed; // points into `data` and `bitmaps`
    Buffer bitmaps;
    VECTOR(uint64_t) offsets;
    VECTOR(uint32_t) indices;
} Values;

void values_free(Values *values);
size_t values_memory(const Values *values);

// The value buffers that each mini-block chunk has under this encoding.
size_t values_buffer_count(const Encoding *encoding);
// From those buffers, which it may change.
MUST_USE bool values_read_chunk(Decoding *decoding, const Encoding *encoding, Bytes *buffers,
                                size_t count, Values *values, Error *error);
// Makes the numbers just read the indices into a dictionary. One outside it is an error only when
// it is asked for, since what lies in a null slot means nothing.
MUST_USE bool values_index(Values *values, size_t count, const Column *dictionary, Error *error);

// Appends a whole block to a column, outside the account of the batch.
MUST_USE bool values_read_dictionary(Decoding *decoding, const Encoding *encoding, Bytes block,
                                     uint64_t count, Column *out, Error *error);

// Appends slots from `first`, as in append.h. With `definition`, which starts at the same slot,
// those whose level is not 0 are null.
MUST_USE bool values_append(Decoding *decoding, Values *values, size_t first, size_t count,
                            const uint16_t *definition, size_t room, Column *out, size_t *done,
                            Error *error);
