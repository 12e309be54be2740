#include "store/s3/s3.h"

#include "store/roots.h"
#include "store/s3/batch.h"
#include "store/s3/fitness.h"

#include <stdlib.h>

typedef struct {
    Store base;
    const char *bucket;
    const char *prefix;
    const char *identity; // of the bucket that the first request went to
    Arena memory;
} S3Store;

// A writer's claim means nothing in a bucket of the same name on another endpoint.
static bool check_same_bucket(S3Store *store, const Bucket *bucket, Error *error) {
    if (!store->identity)
        store->identity = arena_copy(&store->memory, bytes_of_text(bucket->identity));
    if (!store->identity)
        return fail_no_memory(error);
    return strcmp(store->identity, bucket->identity) == 0 ||
           fail(error, "the endpoint has changed since this table was opened; open it again");
}

static void run(Store *base, StoreRequest *requests, size_t count) {
    S3Store *store = (S3Store *)base;
    const char *created = NULL;
    bool any = false;
    for (const StoreRequest *request = requests; request < requests + count; request++) {
        any |= s3_request_is_open(request);
        if (s3_request_is_open(request) &&
            (request->operation == STORE_CREATE || request->operation == STORE_DELETE))
            created = request->key;
    }
    if (!any)
        return;
    Bucket bucket = {store->bucket, store->prefix, base->interrupt};
    Error error;
    if (bucket_open(&bucket, &error) && check_same_bucket(store, &bucket, &error) &&
        (!created || s3_check_fitness(&bucket, base, created, &error)))
        s3_run_batch(&bucket, base, requests, count, false);
    else
        s3_fail_batch(base, requests, count, &error);
    bucket_close(&bucket);
}

static void close_store(Store *base) {
    arena_free(&((S3Store *)base)->memory);
    free(base);
}

static bool locate(S3Store *store, const Uri *uri, Error *error) {
    size_t length = strcspn(uri->path, "/");
    store->bucket = arena_copy(&store->memory, (Bytes){(const uint8_t *)uri->path, length});
    store->prefix =
        uri->path[length] ? arena_printf(&store->memory, "%s/", uri->path + length + 1) : "";
    const char *location = uri_s3_location(uri, &store->memory);
    if (!store->bucket || !store->prefix || !location || !(store->base.location = strdup(location)))
        return fail_no_memory(error);
    Roots roots;
    bool ok = roots_load(&roots, error) && roots_check(&roots, location, error);
    roots_free(&roots);
    return ok;
}

bool s3_store_open(const Uri *uri, Store **opened, Error *error) {
    S3Store *store = calloc(1, sizeof *store);
    if (!store)
        return fail_no_memory(error);
    store->base =
        (Store){.run = run, .close = close_store, .traits = OBJECT_STORE_TRAITS, .remote = true};
    if (!locate(store, uri, error)) {
        store_close(&store->base);
        return false;
    }
    *opened = &store->base;
    return true;
}
