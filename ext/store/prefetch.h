// One store request for each item of a list, made only when its item is asked for. Where a store
// gains from batches, the requests of the items that follow go with it, so that a scan waits once
// for many. Memory stays bounded however long the list is.
//
//     Prefetch ahead = {0};
//     PrefetchList list = {store, count, plan_entry, &entries};
//     for (size_t i = 0; ok && i < count; i++) {
//         StoreRequest *request = prefetch_get(&ahead, &list, i, error);
//         ...
//     }
//     prefetch_free(&ahead);
#pragma once

#include "store/store.h"
#include "util/vector.h"

// What a planner fills in for one item.
typedef struct {
    StoreRequest *request; // has no inputs yet; set its members, and do not assign it whole
    Store *store;          // the list's, unless the planner names another
    uint64_t bytes;        // that it will read, if known, so that large objects come few at a time
    Arena *keys;           // lasts as long as the request
} PrefetchPlan;

// May be called for an item that is never asked for, and more than once for one that is.
typedef bool PrefetchPlanner(const void *context, size_t item, PrefetchPlan *plan, Error *error);

typedef struct {
    Store *store;
    size_t count;
    PrefetchPlanner *plan;
    const void *context;
    size_t most_at_once; // a bound below the store's own, as for objects of unknown size; 0: none
} PrefetchList;

// A zeroed Prefetch is empty.
typedef struct {
    VECTOR(StoreRequest) requests; // the first `ready` are those of the items from `first`
    size_t first, ready;
    Arena keys;
} Prefetch;

// Leaves it empty. Also for when the list changes.
void prefetch_free(Prefetch *prefetch);

// The finished request of `item`, whose outcome, good or bad, is in its `error`. It is valid until
// the next call, and the caller may take its `data` or `listing` and leave them zeroed. Items may
// be skipped or asked for again. NULL if the planner failed or the error ends the query.
MUST_USE StoreRequest *prefetch_get(Prefetch *prefetch, const PrefetchList *list, size_t item,
                                    Error *error);
// The same, but NULL for any failure other than ERROR_ABSENT, which is left in the request.
MUST_USE StoreRequest *prefetch_get_or_absent(Prefetch *prefetch, const PrefetchList *list,
                                              size_t item, Error *error);

// For a planner: sets the operation and a copy of the key.
MUST_USE bool prefetch_plan_key(PrefetchPlan *plan, StoreOperation operation, const char *key,
                                Error *error);
