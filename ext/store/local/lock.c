// Polls for the lock, so that the wait can be interrupted and has an end.
#include "store/local/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

enum {
    PAUSE_NANOS = 200 * 1000,
    MOST_SECONDS = 30
};

static bool wait_for(const Store *store, int directory, Error *error) {
    int64_t end = instant_now().seconds + MOST_SECONDS;
    while (flock(directory, LOCK_EX | LOCK_NB) != 0 && (errno == EWOULDBLOCK || errno == EINTR)) {
        if (instant_now().seconds > end)
            return fail_as(error, ERROR_CONFLICT,
                           "%s: another writer has been in its commit for over %d seconds",
                           store->uri, MOST_SECONDS);
        if (!interrupt_check(store->interrupt, error))
            return false;
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOS}, NULL);
    }
    return true;
}

// A file system that has no such locks is taken as an object store is.
bool local_lock(Store *base, Error *error) {
    LocalStore *store = (LocalStore *)base;
    if (store->is_locked)
        return true;
    store->lock = guarded_open(&store->roots, base->location, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->lock < 0)
        return local_fail(error, "lock the table") || fail_in_object(error, base, "");
    store->is_locked = wait_for(base, store->lock, error);
    if (!store->is_locked)
        close(store->lock);
    return store->is_locked;
}

// A child that was forked meanwhile shares the descriptor, so closing it may not be enough.
void local_unlock(Store *base) {
    LocalStore *store = (LocalStore *)base;
    if (!store->is_locked)
        return;
    flock(store->lock, LOCK_UN);
    close(store->lock);
    store->is_locked = false;
}
