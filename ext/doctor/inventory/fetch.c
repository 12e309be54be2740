#include "doctor/inventory/fetch.h"

#include "memwal/shard/manifest.h"
#include "util/limits.h"

// Reads stop being batched once the listing says that they come to this much.
#define BATCH_BYTES (32 * MIB)

static size_t batch_length(const Buffer *nodes, size_t start, const StoreRequest *shape) {
    const Store *store = node_at(nodes, start)->store;
    size_t most = size_min(shard_batch_size(store), node_count(nodes) - start), length = 0;
    for (size_t bytes = 0; length < most && bytes < BATCH_BYTES; length++) {
        const Node *node = node_at(nodes, start + length);
        if (node->store != store)
            break;
        if (shape->operation == STORE_READ)
            bytes += size_min(node->info.size, shape->length ? shape->length : BATCH_BYTES);
    }
    return length;
}

static bool prepare(const Node *node, const StoreRequest *shape, Arena *arena,
                    StoreRequest *request, Error *error) {
    *request = *shape;
    request->key = node->key;
    if (node->is_directory) {
        Bytes key = bytes_of_text(node->key);
        key.size -= key.size > 0;
        *request = (StoreRequest){.operation = STORE_LIST, .recursive = true, .details = true};
        request->key = arena_copy(arena, key);
    }
    return request->key || fail_no_memory(error);
}

typedef struct {
    const Buffer *nodes;
    const StoreRequest *shape;
    FetchHandler handle;
    void *context;
    Arena arena;
} Fetch;

static bool fetch_batch(Fetch *fetch, size_t start, size_t length, Error *error) {
    Store *store = node_at(fetch->nodes, start)->store;
    StoreRequest *requests = ARENA_ARRAY(&fetch->arena, StoreRequest, length);
    if (!requests)
        return fail_no_memory(error);
    for (size_t i = 0; i < length; i++)
        if (!prepare(node_at(fetch->nodes, start + i), fetch->shape, &fetch->arena, &requests[i],
                     error))
            return false;
    store_run(store, requests, length);
    bool ok = true;
    for (size_t i = 0; i < length; i++) {
        if (ok && error_ends_query(&requests[i].error)) {
            *error = requests[i].error;
            ok = false;
        }
        ok = ok && fetch->handle(fetch->context, start + i, &requests[i], error);
        store_request_free(&requests[i]);
    }
    return ok;
}

bool fetch_each(const Buffer *nodes, const StoreRequest *shape, FetchHandler handle, void *context,
                Error *error) {
    Fetch fetch = {nodes, shape, handle, context};
    bool ok = true;
    for (size_t start = 0, length; ok && start < node_count(nodes); start += length) {
        length = batch_length(nodes, start, shape);
        ok = fetch_batch(&fetch, start, length, error);
        arena_reset(&fetch.arena);
    }
    arena_free(&fetch.arena);
    return ok;
}
