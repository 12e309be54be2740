// Plans and runs the batch that starts at the item which is asked for.
#include "store/prefetch.h"

#include "util/limits.h"

#define BYTES_AHEAD (64 * MIB)

// Keeps the first request's buffer, so that a list which is read one by one allocates once.
static void forget(Prefetch *prefetch) {
    for (size_t i = 1; i < prefetch->requests.count; i++)
        store_request_free(&prefetch->requests.items[i]);
    prefetch->requests.count = size_min(prefetch->requests.count, 1);
    if (prefetch->requests.count) {
        StoreRequest *first = prefetch->requests.items;
        store_listing_free(&first->listing);
        *first = (StoreRequest){.data = first->data};
    }
    arena_reset(&prefetch->keys);
    prefetch->ready = 0;
}

void prefetch_free(Prefetch *prefetch) {
    for (size_t i = 0; i < prefetch->requests.count; i++)
        store_request_free(&prefetch->requests.items[i]);
    VECTOR_FREE(&prefetch->requests);
    arena_free(&prefetch->keys);
    *prefetch = (Prefetch){0};
}

static bool plan_next(Prefetch *prefetch, const PrefetchList *list, PrefetchPlan *plan,
                      Error *error) {
    if (prefetch->ready == prefetch->requests.count && !VECTOR_PUSH(&prefetch->requests))
        return fail_no_memory(error);
    *plan =
        (PrefetchPlan){&prefetch->requests.items[prefetch->ready], list->store, 0, &prefetch->keys};
    return list->plan(list->context, prefetch->first + prefetch->ready, plan, error);
}

// A later item that cannot be planned ends the batch, and fails only once it is asked for.
static bool run_batch(Prefetch *prefetch, const PrefetchList *list, Error *error) {
    PrefetchPlan plan;
    if (!plan_next(prefetch, list, &plan, error))
        return false;
    Store *store = plan.store;
    size_t most = size_min(store->traits.requests_at_once,
                           list->count - size_min(prefetch->first, list->count));
    if (list->most_at_once)
        most = size_min(most, list->most_at_once);
    uint64_t bytes = size_min(plan.bytes, BYTES_AHEAD);
    for (prefetch->ready = 1; prefetch->ready < most; prefetch->ready++) {
        if (!plan_next(prefetch, list, &plan, error)) {
            if (error_ends_query(error))
                return false;
            break;
        }
        bytes += size_min(plan.bytes, BYTES_AHEAD);
        if (plan.store != store || bytes > BYTES_AHEAD)
            break;
    }
    store_run(store, prefetch->requests.items, prefetch->ready);
    return true;
}

StoreRequest *prefetch_get(Prefetch *prefetch, const PrefetchList *list, size_t item,
                           Error *error) {
    if (item < prefetch->first || item - prefetch->first >= prefetch->ready) {
        forget(prefetch);
        prefetch->first = item;
        if (!run_batch(prefetch, list, error)) {
            forget(prefetch);
            return NULL;
        }
    }
    StoreRequest *request = &prefetch->requests.items[item - prefetch->first];
    if (!error_ends_query(&request->error))
        return request;
    *error = request->error;
    forget(prefetch);
    return NULL;
}

StoreRequest *prefetch_get_or_absent(Prefetch *prefetch, const PrefetchList *list, size_t item,
                                     Error *error) {
    StoreRequest *request = prefetch_get(prefetch, list, item, error);
    if (!request || request->error.kind == ERROR_NONE || request->error.kind == ERROR_ABSENT)
        return request;
    *error = request->error;
    return NULL;
}

bool prefetch_plan_key(PrefetchPlan *plan, StoreOperation operation, const char *key,
                       Error *error) {
    plan->request->operation = operation;
    plan->request->key = arena_copy(plan->keys, bytes_of_text(key));
    return plan->request->key || fail_no_memory(error);
}
