#include "memwal/read_ahead.h"

#include "memwal/shard/manifest.h"
#include "util/limits.h"

#define BYTES_AHEAD (64 * MIB)

void read_ahead_free(ReadAhead *ahead) {
    for (size_t i = 0; i < BUFFER_COUNT(&ahead->requests, StoreRequest); i++)
        store_request_free(&BUFFER_ITEMS(&ahead->requests, StoreRequest)[i]);
    buffer_free(&ahead->requests);
    arena_free(&ahead->keys);
    ahead->first = 0;
}

// An item that cannot be requested ends the window, and fails only once it is asked for.
static bool fill(ReadAhead *ahead, RequestMaker *make, const void *items, size_t end,
                 Error *error) {
    uint64_t total = 0;
    for (size_t item = ahead->first; item < end; item++) {
        StoreRequest request = {0};
        uint64_t size = 0;
        if (!make(items, item, &request, &size, &ahead->keys, error))
            return item > ahead->first && !error_ends_query(error);
        total += size_min(size, BYTES_AHEAD);
        if (item > ahead->first && total > BYTES_AHEAD)
            break;
        buffer_append(&ahead->requests, &request, sizeof request);
    }
    return buffer_check(&ahead->requests, error);
}

StoreRequest *read_ahead(ReadAhead *ahead, Store *store, RequestMaker *make, const void *items,
                         size_t item, size_t item_count, Error *error) {
    Buffer *requests = &ahead->requests;
    if (item < ahead->first || item - ahead->first >= BUFFER_COUNT(requests, StoreRequest)) {
        read_ahead_free(ahead);
        ahead->first = item;
        size_t end = item + size_min(size_max(item_count - item, 1), shard_batch_size(store));
        if (!fill(ahead, make, items, end, error)) {
            read_ahead_free(ahead);
            return NULL;
        }
        store_run(store, BUFFER_ITEMS(requests, StoreRequest),
                  BUFFER_COUNT(requests, StoreRequest));
    }
    StoreRequest *request = &BUFFER_ITEMS(requests, StoreRequest)[item - ahead->first];
    if (request->error.kind == ERROR_NONE || request->error.kind == ERROR_ABSENT)
        return request;
    *error = request->error;
    return NULL;
}

bool request_for_key(StoreRequest *request, StoreOperation operation, const char *key, Arena *arena,
                     Error *error) {
    request->operation = operation;
    request->key = arena_copy(arena, bytes_of_text(key));
    return request->key || fail_no_memory(error);
}
