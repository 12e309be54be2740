// Turns a batch of store requests into jobs, listings, uploads in parts and deletions of many keys.
#include "store/backends.h"

#include "store/bucket/bucket.h"
#include "store/bucket/calls.h"
#include "store/bucket/job.h"
#include "store/bucket/listing.h"
#include "store/roots.h"
#include "util/limits.h"

#include <stdlib.h>

typedef struct {
    Store base;
    const Service *service;
    const char *bucket;
    const char *prefix;
    const char *identity; // of the bucket that the first request went to
    Arena memory;
} BucketStore;

// A request that needs the network.
typedef struct {
    StoreRequest *request;
    bool done;
    union {
        HttpTask task;
        Job job;
        Listing listing;
    };
} Work;

typedef VECTOR(Work) WorkList;

// A writer's claim means nothing in a bucket of the same name on another endpoint.
static bool check_same_bucket(BucketStore *store, const Bucket *bucket, Error *error) {
    if (!store->identity)
        store->identity = arena_copy(&store->memory, bytes_of_text(bucket->identity));
    if (!store->identity)
        return fail_no_memory(error);
    return strcmp(store->identity, bucket->identity) == 0 ||
           fail(error, "the endpoint has changed since this table was opened; open it again");
}

static bool needs_network(const Service *service, const StoreRequest *request) {
    return request->error.kind == ERROR_NONE && request->operation != STORE_SYNC &&
           (request->operation != STORE_DELETE_DIRECTORY || service->shows_directory);
}

static bool check_fitness(Bucket *bucket, const WorkList *list, Error *error) {
    for (size_t i = 0; i < list->count; i++) {
        const StoreRequest *request = list->items[i].request;
        if (request->operation == STORE_CREATE || request->operation == STORE_DELETE ||
            request->operation == STORE_DELETE_DIRECTORY)
            return bucket_check_fitness(bucket, request->key, error);
    }
    return true;
}

static bool delete_together(Bucket *bucket, WorkList *list, Error *error) {
    if (!bucket->service->delete_many || list->count < 2)
        return true;
    const char **keys = ARENA_ARRAY(&bucket->memory, const char *, list->count);
    bool *gone = ARENA_ARRAY(&bucket->memory, bool, list->count);
    if (!keys || !gone)
        return fail_no_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].request->operation == STORE_DELETE)
            keys[count++] = list->items[i].request->key;
    bool ok = count < 2 || bucket->service->delete_many(bucket, keys, count, gone, error);
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].request->operation == STORE_DELETE)
            list->items[i].done = *gone++;
    return ok;
}

// A CREATE stays one request, so that its condition and its token work as they were tested.
static void upload_large_files(Bucket *bucket, WorkList *list) {
    for (size_t i = 0; i < list->count; i++) {
        StoreRequest *request = list->items[i].request;
        const StoreObject *origin = request->origin;
        if (request->operation != STORE_WRITE ||
            (!origin && (request->content->size <= LARGEST_WHOLE_UPLOAD ||
                         bucket->service->largest_upload == UINT64_MAX)))
            continue;
        Parts parts = {origin ? origin->size : request->content->size, request->content, {origin}};
        Error error;
        if (!bucket->service->upload_in_parts(bucket, request->key, &parts, &error))
            request->error = error;
        list->items[i].done = true;
    }
}

static void run_the_rest(Bucket *bucket, WorkList *list) {
    HttpBatch batch = {&bucket->http, NULL, LIMIT_REQUESTS_AT_ONCE};
    HttpTask **link = &batch.first;
    Work *end = list->items + list->count;
    for (Work *work = list->items; work < end; work++) {
        if (work->done)
            continue;
        if (work->request->operation == STORE_LIST)
            listing_init(&work->listing, bucket, work->request);
        else
            job_init(&work->job, bucket, work->request);
        *link = &work->task;
        link = &work->task.next;
        work->done = true;
    }
    http_run(&batch);
    for (Work *work = list->items; work < end; work++)
        if (work->request->operation == STORE_LIST)
            listing_finish(&work->listing);
}

static void run_work(BucketStore *store, WorkList *list) {
    Bucket bucket = {store->service, store->bucket, store->prefix,
                     .http.interrupt = store->base.interrupt};
    Error error;
    if (bucket_configure(&bucket, &error) && check_same_bucket(store, &bucket, &error) &&
        bucket_fetch_credentials(&bucket, &error) && check_fitness(&bucket, list, &error) &&
        delete_together(&bucket, list, &error)) {
        upload_large_files(&bucket, list);
        run_the_rest(&bucket, list);
    }
    bucket_close(&bucket);
    for (size_t i = 0; i < list->count; i++) {
        StoreRequest *request = list->items[i].request;
        if (!list->items[i].done)
            request->error = error;
        if (request->error.kind != ERROR_NONE)
            fail_in_object(&request->error, &store->base, request->key);
    }
}

static void run(Store *base, StoreRequest *requests, size_t count) {
    BucketStore *store = (BucketStore *)base;
    WorkList list = {0};
    for (StoreRequest *request = requests; request < requests + count; request++)
        if (needs_network(store->service, request) && !VECTOR_APPEND(&list, (Work){request}))
            fail_no_memory(&request->error);
    if (list.count)
        run_work(store, &list);
    VECTOR_FREE(&list);
}

static void close_store(Store *base) {
    arena_free(&((BucketStore *)base)->memory);
    free(base);
}

static bool locate(BucketStore *store, const Uri *uri, Error *error) {
    size_t length = strcspn(uri->path, "/");
    store->bucket = arena_copy(&store->memory, (Bytes){(const uint8_t *)uri->path, length});
    store->prefix =
        uri->path[length] ? arena_printf(&store->memory, "%s/", uri->path + length + 1) : "";
    const char *location = uri_bucket_location(uri, &store->memory);
    if (!store->bucket || !store->prefix || !location || !(store->base.location = strdup(location)))
        return fail_no_memory(error);
    Roots roots;
    bool ok = roots_load(&roots, NULL, error) && roots_check(&roots, location, error);
    roots_free(&roots);
    return ok;
}

bool bucket_store_open(const Service *service, const Uri *uri, Store **opened, Error *error) {
    BucketStore *store = calloc(1, sizeof *store);
    if (!store)
        return fail_no_memory(error);
    store->base = (Store){.run = run, .close = close_store, .traits = OBJECT_STORE_TRAITS};
    store->service = service;
    if (!locate(store, uri, error)) {
        store_close(&store->base);
        return false;
    }
    *opened = &store->base;
    return true;
}
