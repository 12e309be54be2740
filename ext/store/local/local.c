// Opens a local store, and hands each request to the code for its operation.
#include "store/backends.h"

#include "store/local/files.h"

#include <stdlib.h>

static bool run_one(LocalStore *store, StoreRequest *request) {
    Interrupt interrupt = store->base.interrupt;
    switch (request->operation) {
    case STORE_READ:
    case STORE_STAT:
        return interrupt_check(interrupt, &request->error) && local_read(store, request);
    case STORE_LIST:
        return interrupt_check(interrupt, &request->error) && local_list(store, request);
    case STORE_DELETE:
    case STORE_DELETE_DIRECTORY:
        return interrupt_check(interrupt, &request->error) && local_delete(store, request);
    case STORE_CREATE:
    case STORE_WRITE:
    case STORE_REPLACE:
    case STORE_SYNC:
        break; // these run together
    }
    return true;
}

static void run(Store *base, StoreRequest *requests, size_t count) {
    LocalStore *store = (LocalStore *)base;
    for (StoreRequest *request = requests; request < requests + count; request++)
        if (request->error.kind == ERROR_NONE && !run_one(store, request))
            fail_in_object(&request->error, base, request->key);
    if (!local_run_in_bulk(store, requests, count))
        local_run_writes(store, requests, count);
}

static bool start(Store *base, StoreRequest *request) {
    return local_start_write((LocalStore *)base, request);
}

static void close_store(Store *base) {
    LocalStore *store = (LocalStore *)base;
    roots_free(&store->roots);
    directories_free(&store->durable_directories);
    free(store);
}

static bool locate(LocalStore *store, const char *path, Error *error) {
    char resolved[LIMIT_PATH_BYTES];
    if (!roots_load(&store->roots, path, error) ||
        !roots_resolve(&store->roots, path, resolved, error))
        return false;
    store->base.location = strdup(resolved);
    return store->base.location || fail_no_memory(error);
}

bool local_store_open(const char *path, Store **opened, Error *error) {
    LocalStore *store = calloc(1, sizeof *store);
    if (!store)
        return fail_no_memory(error);
    store->base = (Store){.run = run,
                          .start = start,
                          .stage = local_stage,
                          .lock = local_lock,
                          .unlock = local_unlock,
                          .close = close_store,
                          .traits = FILE_SYSTEM_TRAITS};
    if (!locate(store, path, error)) {
        store_close(&store->base);
        return false;
    }
    *opened = &store->base;
    return true;
}
