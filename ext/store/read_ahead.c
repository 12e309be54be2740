// Keeps the ends of objects on a list of their store, and cuts reads out of them.
#include "store/read_ahead.h"

bool read_ahead_add(ReadAhead *ahead, const char *key, uint64_t length, Error *error) {
    StoreRequest request = {STORE_READ, key, .length = length, .from_end = true};
    return (key && VECTOR_APPEND(&ahead->requests, request)) || fail_no_memory(error);
}

bool read_ahead_run(ReadAhead *ahead, Store *store, Error *error) {
    store_run(store, ahead->requests.items, ahead->requests.count);
    ahead->store = store;
    ahead->older = store->ahead;
    store->ahead = ahead;
    for (size_t i = 0; i < ahead->requests.count; i++) {
        if (error_ends_query(&ahead->requests.items[i].error)) {
            *error = ahead->requests.items[i].error;
            return false;
        }
    }
    return true;
}

void read_ahead_free(ReadAhead *ahead) {
    if (ahead->store) {
        ReadAhead **link = &ahead->store->ahead;
        while (*link != ahead)
            link = &(*link)->older;
        *link = ahead->older;
    }
    for (size_t i = 0; i < ahead->requests.count; i++)
        store_request_free(&ahead->requests.items[i]);
    VECTOR_FREE(&ahead->requests);
    arena_free(&ahead->keys);
    *ahead = (ReadAhead){0};
}

static bool cut_out(const StoreRequest *done, const StoreRequest *request, Bytes *part) {
    uint64_t size = done->info.size, length = request->length ? request->length : size;
    uint64_t start = request->from_end ? size - size_min(size, length)
                     : request->length ? request->offset
                                       : 0;
    if (done->data.size > size || start < size - done->data.size || start >= size ||
        (!request->length && size > request->limit))
        return false;
    *part = (Bytes){done->data.data + (start - (size - done->data.size)),
                    size_min(length, size - start)};
    return true;
}

static const StoreRequest *find(const Store *store, const StoreRequest *request, Bytes *part) {
    if (request->operation != STORE_READ || request->error.kind != ERROR_NONE)
        return NULL;
    for (const ReadAhead *ahead = store->ahead; ahead; ahead = ahead->older) {
        for (size_t i = 0; i < ahead->requests.count; i++) {
            const StoreRequest *done = &ahead->requests.items[i];
            if (done->error.kind == ERROR_NONE && strcmp(done->key, request->key) == 0 &&
                cut_out(done, request, part))
                return done;
        }
    }
    return NULL;
}

bool read_ahead_answer(const Store *store, StoreRequest *requests, size_t count) {
    Bytes part;
    for (size_t i = 0; i < count; i++)
        if (!find(store, &requests[i], &part))
            return false;
    for (StoreRequest *request = requests; request < requests + count; request++) {
        request->info = find(store, request, &part)->info;
        buffer_append(&request->data, part.data, part.size);
        (void)!buffer_check(&request->data, &request->error);
    }
    return true;
}
