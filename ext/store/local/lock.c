// Takes and gives up flock on a table's directory.
#include "store/local/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

// A file system that has no such locks is taken as an object store is.
bool local_lock(Store *base, StoreLock kind, Error *error) {
    LocalStore *store = (LocalStore *)base;
    store->lock = guarded_open(&store->roots, base->location, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    // Whatever the lock is for will say better that the table is gone.
    if (store->lock < 0)
        return errno == ENOENT || local_fail(error, "lock the table") ||
               fail_in_object(error, base, "");
    store->is_locked =
        flock(store->lock, (kind == STORE_LOCK_SHARED ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0 ||
        (errno != EWOULDBLOCK && errno != EINTR);
    if (!store->is_locked)
        close(store->lock);
    return store->is_locked || fail_as(error, ERROR_BUSY, "locked");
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
