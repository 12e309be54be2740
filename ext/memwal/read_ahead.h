// One store request for each item of a list, made only when its item is asked for. On an object
// store the requests of the items that follow go with it, so that a scan waits once for many.
#pragma once

#include "store/store.h"

// Fills the zeroed request for an item. The key must last, for example in `arena`. Setting `*size`
// to the bytes that it will read keeps large objects from being held all at once.
typedef bool RequestMaker(const void *items, size_t item, StoreRequest *request, uint64_t *size,
                          Arena *arena, Error *error);

// A zeroed ReadAhead is empty.
typedef struct {
    Buffer requests; // StoreRequest, for the items from `first`
    size_t first;
    Arena keys;
} ReadAhead;

// Also for when the list changes.
void read_ahead_free(ReadAhead *ahead);

// The finished request of `item`, valid until the next call. NULL if it could not be made or
// failed; an absent object is left to the caller, who finds ERROR_ABSENT in the request.
MUST_USE StoreRequest *read_ahead(ReadAhead *ahead, Store *store, RequestMaker *make,
                                  const void *items, size_t item, size_t item_count, Error *error);

// For a RequestMaker: sets the operation and a copy of the key.
MUST_USE bool request_for_key(StoreRequest *request, StoreOperation operation, const char *key,
                              Arena *arena, Error *error);
