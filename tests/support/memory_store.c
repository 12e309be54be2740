// Carries out store requests on a list of objects.
#include "support/memory_store.h"

#include "util/limits.h"
#include "util/text.h"

#include <stdio.h>

typedef struct {
    Store base;
    MemoryBucket *bucket;
} MemoryStore;

static MemoryObject *find(const MemoryBucket *bucket, const char *key) {
    for (size_t i = 0; i < bucket->objects.count; i++)
        if (strcmp(bucket->objects.items[i].key, key) == 0)
            return &bucket->objects.items[i];
    return NULL;
}

void memory_bucket_delete(MemoryBucket *bucket, const char *key) {
    MemoryObject *object = find(bucket, key);
    if (!object)
        return;
    free(object->key);
    buffer_free(&object->data);
    *object = bucket->objects.items[--bucket->objects.count];
}

void memory_bucket_free(MemoryBucket *bucket) {
    while (bucket->objects.count > 0)
        memory_bucket_delete(bucket, bucket->objects.items[0].key);
    VECTOR_FREE(&bucket->objects);
}

size_t memory_bucket_count(const MemoryBucket *bucket, const char *text) {
    size_t count = 0;
    for (size_t i = 0; i < bucket->objects.count; i++)
        count += strstr(bucket->objects.items[i].key, text) != NULL;
    return count;
}

static void put(MemoryBucket *bucket, const StoreRequest *request) {
    memory_bucket_delete(bucket, request->key);
    MemoryObject *object = VECTOR_PUSH(&bucket->objects);
    if (!object || !(object->key = strdup(request->key)))
        abort();
    rope_flatten(request->content, &object->data);
    object->info = (StoreInfo){object->data.size, {1, ++bucket->clock}};
}

static void get(const MemoryObject *object, StoreRequest *request) {
    size_t size = object->data.size, start = 0;
    if (request->length) {
        start = request->from_end ? size - size_min(size, request->length)
                                  : size_min(size, request->offset);
        size = size_min(size - start, request->length);
    }
    if (size > 0)
        buffer_append(&request->data, object->data.data + start, size);
}

static bool has_name(const StoreListing *listing, const char *name) {
    for (size_t i = 0; i < listing->count; i++)
        if (strcmp(listing->entries[i].name, name) == 0)
            return true;
    return false;
}

static void list(const MemoryBucket *bucket, StoreRequest *request) {
    size_t length = strlen(request->key) - text_ends_with(request->key, "/");
    for (size_t i = 0; i < bucket->objects.count; i++) {
        const MemoryObject *object = &bucket->objects.items[i];
        if (length &&
            (strncmp(object->key, request->key, length) != 0 || object->key[length] != '/'))
            continue;
        char name[LIMIT_PATH_BYTES];
        snprintf(name, sizeof name, "%s", object->key + length + (length > 0));
        char *slash = request->recursive ? NULL : strchr(name, '/');
        if (slash)
            *slash = 0;
        StoreEntry entry = {name, slash != NULL, object->info};
        request->listing.exists = true;
        if (!(slash && has_name(&request->listing, name)) &&
            !store_listing_add(request, &entry, &request->error))
            return;
    }
}

static void run_one(MemoryBucket *bucket, StoreRequest *request) {
    const MemoryObject *object = find(bucket, request->key);
    StoreOperation operation = request->operation;
    bool needs_object =
        operation == STORE_READ || operation == STORE_STAT || operation == STORE_SYNC;
    request->info = object ? object->info : (StoreInfo){0};
    if (needs_object && !object)
        fail_as(&request->error, ERROR_ABSENT, "%s: no such object", request->key);
    else if (operation == STORE_CREATE && object)
        fail_as(&request->error, ERROR_TAKEN, "%s: already exists", request->key);
    else if (operation == STORE_READ)
        get(object, request);
    else if (operation == STORE_LIST)
        list(bucket, request);
    else if (operation == STORE_DELETE)
        memory_bucket_delete(bucket, request->key);
    else if (request->content)
        put(bucket, request);
}

static void run(Store *store, StoreRequest *requests, size_t count) {
    MemoryBucket *bucket = ((MemoryStore *)store)->bucket;
    for (StoreRequest *request = requests; request < requests + count; request++) {
        bucket->requests[request->operation]++;
        if (bucket->before)
            bucket->before(request, bucket->context);
        if (request->error.kind == ERROR_NONE)
            run_one(bucket, request);
    }
}

static void close_store(Store *store) {
    free(store);
}

Store *memory_store_open(MemoryBucket *bucket) {
    MemoryStore *store = calloc(1, sizeof *store);
    if (!store)
        abort();
    store->bucket = bucket;
    store->base = (Store){.run = run, .close = close_store, .traits = OBJECT_STORE_TRAITS};
    store->base.traits.cheap_requests = true;
    store->base.uri = strdup("memory");
    store->base.location = strdup("memory");
    if (!store->base.uri || !store->base.location)
        abort();
    return &store->base;
}
