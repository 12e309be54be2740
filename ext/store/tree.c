// Looks for a first file in a tree, and removes empty trees a level at a time.
#include "store/store.h"

#include "util/vector.h"

#include <stdlib.h>

enum {
    DIRECTORIES_AT_ONCE = 256
};

typedef VECTOR(const char *) Keys;

// Only a failure ends a listing early.
static bool stop_at_file(void *holds, const StoreEntry *entry, Error *error) {
    if (entry->name[0] == '.' || strstr(entry->name, "/."))
        return true;
    *(bool *)holds = true;
    return fail(error, "it holds a file");
}

bool store_holds_files(Store *store, const char *key, bool *holds, Error *error) {
    StoreRequest request = {STORE_LIST, key, .recursive = true, .visit = stop_at_file,
                            .visit_context = holds};
    *holds = false;
    bool ok = store_run_all(store, &request, 1, error) || *holds;
    store_request_free(&request);
    return ok;
}

// Keeps, at the front, the requests for the directories that hold something.
static bool remove_empty(Store *store, StoreRequest *requests, size_t *count, Error *error) {
    for (size_t i = 0; i < *count; i++)
        requests[i].operation = STORE_DELETE_DIRECTORY;
    store_run(store, requests, *count);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        if (requests[i].error.kind == ERROR_TAKEN) {
            requests[kept++].key = requests[i].key;
        } else if (requests[i].error.kind != ERROR_NONE) {
            *error = requests[i].error;
            return false;
        }
    }
    *count = kept;
    return true;
}

static bool add_children(StoreRequest *list, Keys *children, Error *error) {
    StoreListing *listing = &list->listing;
    for (size_t i = 0; i < listing->count; i++) {
        const StoreEntry *entry = &listing->entries[i];
        if (!entry->is_directory || entry->is_link)
            continue;
        const char *child = arena_printf(&listing->name_memory, "%s/%s", list->key, entry->name);
        if (!child || !VECTOR_APPEND(children, child))
            return fail_no_memory(error);
    }
    return true;
}

// The limit on the length of a key bounds the depth.
static bool remove_below(Store *store, StoreRequest *requests, size_t count, Error *error) {
    for (size_t i = 0; i < count; i++)
        requests[i].operation = STORE_LIST;
    Keys children = {0};
    bool ok = store_run_all(store, requests, count, error);
    for (size_t i = 0; ok && i < count; i++)
        ok = add_children(&requests[i], &children, error);
    ok = ok && store_delete_directories(store, children.items, children.count, error);
    VECTOR_FREE(&children);
    return ok;
}

// Removal is tried first, so that a store without directories is never asked for a listing.
bool store_delete_directories(Store *store, const char *const *keys, size_t count, Error *error) {
    if (count == 0)
        return true;
    size_t width = size_min(count, DIRECTORIES_AT_ONCE);
    StoreRequest *requests = calloc(width, sizeof *requests);
    if (!requests)
        return fail_no_memory(error);
    bool ok = true;
    for (size_t done = 0; ok && done < count; done += width) {
        size_t left = size_min(width, count - done);
        for (size_t i = 0; i < left; i++)
            requests[i].key = keys[done + i];
        ok = remove_empty(store, requests, &left, error) &&
             remove_below(store, requests, left, error) &&
             remove_empty(store, requests, &left, error);
    }
    for (size_t i = 0; i < width; i++)
        store_request_free(&requests[i]);
    free(requests);
    return ok;
}
