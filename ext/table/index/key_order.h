// Rows by primary key, through a stable radix sort. Rows are numbered through all the batches, in
// arrival order.
#pragma once

#include "columnar/key.h"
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

// For a schema with a key. The order borrows from the batches, and the caller frees it whatever the
// outcome.
MUST_USE bool key_order_build(const Schema *schema, const Batch *batches, size_t batch_count,
                              KeyOrder *order, Error *error);
// Sets the bit of each row that a later row with the same key replaces.
void key_order_mark_superseded(const KeyOrder *order, uint8_t *bitmap);
void key_order_free(KeyOrder *order);
