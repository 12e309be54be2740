// Polls for a store's lock, so that the wait can be interrupted and has an end.
#include "store/store.h"

#include <time.h>

enum {
    // All who wait look equally often at first, so that each is as likely to be next.
    SHORT_PAUSE_MICROS = 200,
    SHORT_WAIT_MICROS = 1000 * 1000,
    LONG_PAUSE_MICROS = 2000
};

static int64_t micros_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static bool wait_for(Store *store, StoreLock kind, Patience patience, Error *error) {
    int64_t start = micros_now();
    int64_t most = patience.milliseconds ? 1000LL * patience.milliseconds(patience.context) : 0;
    for (int64_t waited = 0; waited < most; waited = micros_now() - start) {
        long pause = waited < SHORT_WAIT_MICROS ? SHORT_PAUSE_MICROS : LONG_PAUSE_MICROS;
        nanosleep(&(struct timespec){.tv_nsec = pause * 1000}, NULL);
        if (!interrupt_check(store->interrupt, error))
            return false;
        bool is_taken = store->lock(store, kind, error);
        if (is_taken || error->kind != ERROR_BUSY)
            return is_taken;
    }
    return fail_as(error, ERROR_BUSY, "database is locked: another connection is writing to %s",
                   store->uri);
}

static void release(Store *store) {
    if (store->held != STORE_UNLOCKED)
        store->unlock(store);
    store->held = STORE_UNLOCKED;
}

bool store_lock(Store *store, StoreLock kind, Patience patience, Error *error) {
    if (!store->lock || store->held >= kind)
        return true;
    release(store);
    if (!store->lock(store, kind, error) &&
        (error->kind != ERROR_BUSY || !wait_for(store, kind, patience, error)))
        return false;
    store->held = kind;
    return true;
}

void store_unlock(Store *store) {
    release(store);
    store_stage(store, NULL);
}

void store_stage(Store *store, const StoreRequest *create) {
    if (store->stage && (!create || store_key_is_safe(create->key)))
        store->stage(store, create);
}
