// What all backends share: checks of keys, outcomes, listings and single requests.
#include "store/store.h"

#include "store/read_ahead.h"
#include "store/turns.h"
#include "util/limits.h"
#include "util/text.h"
#include "util/vector.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// A read from a disk stays in the processor's cache.
const StoreTraits FILE_SYSTEM_TRAITS = {.requests_at_once = 1,
                                        .read_bytes = 256 * KIB,
                                        .first_read_bytes = 256 * KIB,
                                        .needs_sync = true,
                                        .cheap_requests = true,
                                        .has_directories = true};

// Each request costs a round trip, so requests are many at once, and large.
const StoreTraits OBJECT_STORE_TRAITS = {.requests_at_once = 256,
                                         .read_bytes = 8 * MIB,
                                         .first_read_bytes = MIB,
                                         .lists_details = true,
                                         .may_have_catalog = true};

void store_close(Store *store) {
    if (!store)
        return;
    store_unlock(store);
    free(store->uri);
    free(store->location);
    store->close(store);
}

bool store_key_is_safe(const char *key) {
    if (strlen(key) >= LIMIT_PATH_BYTES)
        return false;
    for (const char *part = key; *part;) {
        size_t length = strcspn(part, "/");
        if (length == 0 || (length <= 2 && strspn(part, ".") == length))
            return false;
        part += length + (part[length] == '/');
    }
    return true;
}

static void clear_outcome(StoreRequest *request) {
    request->error.kind = ERROR_NONE;
    request->maybe_done = request->was_in_doubt = false;
    request->info = (StoreInfo){0};
    buffer_truncate(&request->data, 0);
    store_listing_free(&request->listing);
}

static bool is_deletion(StoreOperation operation) {
    return operation == STORE_DELETE || operation == STORE_DELETE_DIRECTORY;
}

// A first page may have nothing but hidden names.
static void apply_veil(const Store *store, StoreRequest *request) {
    request->first_page_only = false;
    if ((request->operation == STORE_READ || request->operation == STORE_STAT) &&
        store->veil->hides(store->veil, request->key))
        fail_as(&request->error, ERROR_ABSENT, "%s/%s: no such file", store->uri, request->key);
}

static bool is_veiled(const StoreRequest *list, const char *name) {
    char key[2 * LIMIT_PATH_BYTES];
    bool has_slash = !list->key[0] || text_ends_with(list->key, "/");
    snprintf(key, sizeof key, "%s%s%s", list->key, has_slash ? "" : "/", name);
    return list->veil->hides(list->veil, key);
}

void store_run(Store *store, StoreRequest *requests, size_t count) {
    for (size_t i = 0; i < count; i++) {
        StoreRequest *request = &requests[i];
        clear_outcome(request);
        if ((request->veil = store->veil))
            apply_veil(store, request);
        if (!store_key_is_safe(request->key))
            fail(&request->error, "%s: the name '%s' does not stay inside the table", store->uri,
                 request->key);
        else if (is_deletion(request->operation) &&
                 (!request->key[0] || text_ends_with(request->key, "/")))
            fail(&request->error, "%s: '%s' names nothing that can be deleted", store->uri,
                 request->key);
    }
    if (!count || (store->ahead && read_ahead_answer(store, requests, count)))
        return;
    if (store->turns)
        turns_run(store->turns, requests, count);
    else
        store->run(store, requests, count);
}

bool store_run_all(Store *store, StoreRequest *requests, size_t count, Error *error) {
    store_run(store, requests, count);
    for (size_t i = 0; i < count; i++) {
        if (requests[i].error.kind != ERROR_NONE) {
            *error = requests[i].error;
            return false;
        }
    }
    return true;
}

bool store_start(Store *store, StoreRequest *request, Error *error) {
    if (!store->start || !store_key_is_safe(request->key) || store->start(store, request))
        return true;
    *error = request->error;
    return false;
}

void store_abandon(HeadStart *head_start) {
    if (head_start->close)
        head_start->close(head_start->file);
    *head_start = (HeadStart){0};
}

void store_request_free(StoreRequest *request) {
    buffer_free(&request->data);
    store_listing_free(&request->listing);
}

bool store_read(Store *store, const char *key, uint64_t limit, Buffer *data, Error *error) {
    StoreRequest request = {.operation = STORE_READ, .key = key, .limit = limit, .data = *data};
    bool ok = store_run_all(store, &request, 1, error);
    *data = request.data;
    return ok;
}

bool store_stat(Store *store, const char *key, StoreInfo *info, Error *error) {
    StoreRequest request = {.operation = STORE_STAT, .key = key};
    bool ok = store_run_all(store, &request, 1, error);
    *info = request.info;
    store_request_free(&request);
    return ok;
}

bool store_put(Store *store, StoreOperation operation, const char *key, Bytes content,
               Error *error) {
    Rope rope = {0};
    rope_borrow(&rope, content);
    bool ok = rope_check(&rope, error) &&
              store_run_all(store, &(StoreRequest){operation, key, .content = &rope}, 1, error);
    rope_free(&rope);
    return ok;
}

bool store_list(Store *store, const char *key, StoreListing *listing, Error *error) {
    StoreRequest request = {.operation = STORE_LIST, .key = key, .listing = *listing};
    bool ok = store_run_all(store, &request, 1, error);
    *listing = request.listing;
    buffer_free(&request.data);
    return ok;
}

void store_listing_free(StoreListing *listing) {
    free(listing->entries);
    arena_free(&listing->name_memory);
    *listing = (StoreListing){0};
}

bool store_listing_add(StoreRequest *request, const StoreEntry *entry, Error *error) {
    if (request->veil && is_veiled(request, entry->name))
        return true;
    if (request->visit)
        return request->visit(request->visit_context, entry, error);
    StoreListing *listing = &request->listing;
    if (listing->count >= LIMIT_LISTING_ENTRIES)
        return fail_over_limit(error, "over the listing limit of %zu entries",
                               LIMIT_LISTING_ENTRIES);
    const char *copy = arena_copy(&listing->name_memory, bytes_of_text(entry->name));
    if (listing->count == listing->capacity)
        listing->entries = vector_grow(listing->entries, &listing->capacity, listing->count, 1,
                                       sizeof *listing->entries);
    if (!copy || listing->count == listing->capacity)
        return fail_no_memory(error);
    listing->entries[listing->count] = *entry;
    listing->entries[listing->count++].name = copy;
    return true;
}

bool store_check_size(const StoreRequest *request, uint64_t size, Error *error) {
    return request->length || size <= request->limit ||
           fail_over_limit(
               error, "its %" PRIu64 " bytes are over the limit of %" PRIu64 " for such a file",
               size, request->limit);
}
