// A sliding view of one immutable file, so that a file of any size is read in bounded memory. A
// file that fits the first view costs one request. Errors name the file.
#pragma once

#include "store/store.h"

typedef struct {
    Store *store;
    const char *key;
    StoreInfo info;
    uint64_t start; // where `data` lies in the file
    Buffer data;
} Window;

// Sets up the first read, of the file's end. Many of these can run in one batch.
void window_request(const Store *store, const char *key, StoreRequest *request);
// Takes over that request's outcome, and gives it the window's old memory. `key` must stay valid.
MUST_USE bool window_adopt(Window *window, Store *store, const char *key, StoreRequest *request,
                           Error *error);
// Both steps at once. The window is zeroed or was in use before.
MUST_USE bool window_open(Window *window, Store *store, const char *key, Error *error);
void window_close(Window *window);

// Reports that the file is damaged, and is false.
bool window_damaged(const Window *window, const char *cause, Error *error);

MUST_USE bool window_move(Window *window, uint64_t offset, uint64_t size, Error *error);

// At least `size` bytes from `offset`, and whatever else is at hand after them. They are valid
// until the next call.
MUST_USE static ALWAYS_INLINE bool window_view(Window *window, uint64_t offset, uint64_t size,
                                               Bytes *view, Error *error) {
    uint64_t skipped = offset - window->start;
    if (skipped > window->data.size || size > window->data.size - skipped) {
        if (!window_move(window, offset, size, error))
            return false;
        skipped = offset - window->start;
    }
    *view = (Bytes){window->data.data + skipped, window->data.size - skipped};
    return true;
}
