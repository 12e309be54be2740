// Objects in memory, for unit tests. Several stores can share them, as processes share a bucket.
#pragma once

#include "store/store.h"
#include "util/vector.h"

typedef struct {
    char *key;
    Buffer data;
    StoreInfo info;
} MemoryObject;

// A zeroed one is empty.
typedef struct {
    VECTOR(MemoryObject) objects;
    size_t requests[STORE_DELETE_DIRECTORY + 1]; // how many of each operation have come
    int32_t clock;
    // Sees each request before it runs. One that it gives an error does not run.
    void (*before)(StoreRequest *request, void *context);
    void *context;
} MemoryBucket;

// The bucket must outlive the store. It aborts when memory runs out.
Store *memory_store_open(MemoryBucket *bucket);
void memory_bucket_free(MemoryBucket *bucket);

void memory_bucket_delete(MemoryBucket *bucket, const char *key);
// How many keys have this text in them.
size_t memory_bucket_count(const MemoryBucket *bucket, const char *text);
