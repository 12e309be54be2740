// A stable radix sort of a KeyOrder's entries.
#pragma once

#include "util/buffer.h"

typedef struct {
    uint64_t rank; // for an integer or BOOL key, a number that sorts as the key does
    uint32_t row;
    bool superseded;
} KeyEntry;

typedef struct {
    KeyEntry *entries; // by key, then by row
    size_t count;
    size_t superseded_count;
    Bytes *keys;   // by row, for a STRING, BINARY or composite key; otherwise NULL
    Buffer tuples; // the bytes of composite keys, in the encoding of _pk_index
} KeyOrder;

// The entries come in row order. Sorts them, by `keys` if there are any and else by rank, and marks
// all but the last of each key as superseded.
MUST_USE bool key_sort(KeyOrder *order, Error *error);
