// Parts of objects that never change, read in one batch before anyone asks. Until they are freed,
// the store answers reads from them, so that code which opens one file after another waits once.
#pragma once

#include "store/store.h"
#include "util/vector.h"

// A zeroed one is empty. It stays in place, and its store must outlive it.
struct ReadAhead {
    VECTOR(StoreRequest) requests;
    Arena keys; // for the owner's use; freed with the requests
    Store *store;
    ReadAhead *older; // of the same store
};

// Plans to read the last `length` bytes of an object, or all of a shorter one.
MUST_USE bool read_ahead_add(ReadAhead *ahead, const char *key, uint64_t length, Error *error);
// Call it once. A read that fails is left for whoever needs it, unless its error ends the query.
MUST_USE bool read_ahead_run(ReadAhead *ahead, Store *store, Error *error);
void read_ahead_free(ReadAhead *ahead);

// For store_run. Gives the requests their outcomes, if it can for all of them.
bool read_ahead_answer(const Store *store, StoreRequest *requests, size_t count);
