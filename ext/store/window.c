// Moves a window over its file, and notices when the file is replaced.
#include "store/window.h"

#include "util/limits.h"

void window_request(const Store *store, const char *key, StoreRequest *request) {
    request->operation = STORE_READ;
    request->key = key;
    request->from_end = true;
    request->length = store->traits.first_read_bytes;
}

bool window_adopt(Window *window, Store *store, const char *key, StoreRequest *request,
                  Error *error) {
    Buffer spare = window->data;
    *window = (Window){store, key, request->info, 0, request->data};
    request->data = spare;
    if (request->error.kind != ERROR_NONE) {
        buffer_truncate(&window->data, 0);
        *error = request->error;
        return false;
    }
    if (window->data.size > window->info.size)
        return window_damaged(window, "the store sent more bytes than the file has", error);
    window->start = window->info.size - window->data.size;
    return true;
}

bool window_open(Window *window, Store *store, const char *key, Error *error) {
    StoreRequest request = {.data = window->data};
    window->data = (Buffer){0};
    window_request(store, key, &request);
    store_run(store, &request, 1);
    bool ok = window_adopt(window, store, key, &request, error);
    store_request_free(&request);
    return ok;
}

void window_close(Window *window) {
    buffer_free(&window->data);
    *window = (Window){0};
}

bool window_damaged(const Window *window, const char *cause, Error *error) {
    fail(error, "damaged: %s", cause);
    return fail_in_object(error, window->store, window->key);
}

bool window_move(Window *window, uint64_t offset, uint64_t size, Error *error) {
    Store *store = window->store;
    if (offset > window->info.size || size > window->info.size - offset)
        return window_damaged(window, "an offset or length points outside the file", error);
    if (size > LIMIT_MESSAGE_BYTES) {
        fail_over_limit(error, "a message of %zu bytes is over the message size limit of %zu MiB",
                        (size_t)size, LIMIT_MESSAGE_BYTES / MIB);
        return fail_in_object(error, store, window->key);
    }
    StoreRequest request = {.operation = STORE_READ,
                            .key = window->key,
                            .offset = offset,
                            .length = size_max(size, store->traits.read_bytes),
                            .data = window->data};
    bool ok = store_run_all(store, &request, 1, error);
    window->data = request.data;
    window->start = offset;
    if (ok && (!store_info_equal(request.info, window->info) || request.data.size < size)) {
        fail(error, "the file was replaced while it was read");
        ok = fail_in_object(error, store, window->key);
    }
    if (!ok)
        buffer_truncate(&window->data, 0);
    return ok;
}
