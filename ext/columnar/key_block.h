// The encoded keys of a run of rows. A large KeySet is mostly outside the processor's cache, and
// with many keys at hand its waits for memory overlap.
#pragma once

#include "columnar/column.h"
#include "columnar/key_set.h"

// Zeroed, it is before the first row of a batch. Set `first` to start later.
typedef struct {
    size_t first, count;         // its rows
    Bytes keys[KEY_SET_AT_ONCE]; // empty for a key that is NULL
    bool has_null;               // then key_is_null tells which
    uint64_t ranks[KEY_SET_AT_ONCE];
    Buffer tuples;
} KeyBlock;

// Moves on to the next rows of the batch. `count` is 0 after the last.
MUST_USE bool key_block_next(KeyBlock *block, const Batch *batch, Error *error);
void key_block_free(KeyBlock *block);
