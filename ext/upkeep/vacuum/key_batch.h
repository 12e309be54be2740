// One store operation on any number of keys, in batches of bounded size.
#pragma once

#include "store/store.h"
#include "util/vector.h"

// Set the store and the operation, and zero the rest. A key that is not there is no failure.
typedef struct {
    Store *store;
    StoreOperation operation;
    VECTOR(StoreRequest) requests;
    Arena keys;
    size_t done;
} KeyBatch;

// Copies the key, and runs the batch when it is full.
MUST_USE bool key_batch_add(KeyBatch *batch, const char *key, Error *error);
// Runs what is left.
MUST_USE bool key_batch_run(KeyBatch *batch, Error *error);
void key_batch_free(KeyBatch *batch);
