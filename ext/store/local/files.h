// What the local store's operations share: its state, paths, and errors from errno.
#pragma once

#include "store/local/directories.h"
#include "store/local/guarded.h"
#include "store/store.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/stat.h>

typedef struct {
    Store base;
    Roots roots;
    DirectorySet durable_directories; // whose whole path is known to be on disk
    atomic_bool lost_a_directory;     // one of those had to be made again, so none can be trusted
    bool is_locked;
    int lock;
} LocalStore;

// The file system path of a key, for the calls of guarded.h.
MUST_USE bool local_path(const LocalStore *store, const char *key, char path[LIMIT_PATH_BYTES],
                         Error *error);

static inline bool means_absent(int cause) {
    return cause == ENOENT || cause == ENOTDIR;
}

// Reports errno, and is false.
bool local_fail(Error *error, const char *action);

StoreInfo local_info(const struct stat *status);
