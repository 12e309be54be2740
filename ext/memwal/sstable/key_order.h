// Rows by primary key. Rows are numbered through all the batches, in arrival order.
#pragma once

#include "columnar/column.h"

// Refuses a key that Lance could not flush, or that we cannot, with the reason.
MUST_USE bool key_check_flushable(const Schema *schema, Error *error);

// Fills `bitmap` with a bit for each row, set when a later row has the same key. Without a key,
// none is set.
MUST_USE bool key_find_superseded(const Schema *schema, const Batch *batches, size_t batch_count,
                                  Buffer *bitmap, Error *error);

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

// For a schema with a key. The order borrows from the batches, and the caller frees it whatever the
// outcome.
MUST_USE bool key_order_build(const Schema *schema, const Batch *batches, size_t batch_count,
                              KeyOrder *order, Error *error);
void key_order_free(KeyOrder *order);

// The column of one member of a key that passed key_check_flushable.
static inline const Column *key_column(const Schema *schema, const Batch *batch, size_t member) {
    return &batch->columns[schema->key[member] - schema->fields];
}

// Turns what column_integer gives into a rank, and back.
static inline uint64_t key_flip_sign(const Field *field, uint64_t value) {
    return field->type.kind == TYPE_INT ? value ^ UINT64_C(1) << 63 : value;
}
