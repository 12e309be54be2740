// The store on a local file system: local.c reads and lists, local_write.c writes durably.
#pragma once

#include "store/roots.h"
#include "store/store.h"

typedef struct {
    Store base;
    Roots roots;
    // Directories whose whole path is known to be on disk, as NUL-terminated keys.
    Buffer durable_directories;
} LocalStore;

MUST_USE bool local_store_open(const char *path, Store **store, Error *error);

// The file system path of a key, once it is known to lie inside the roots.
MUST_USE bool local_path(const LocalStore *store, const char *key, char path[LIMIT_PATH_BYTES],
                         Error *error);
// Reports errno, and is false.
bool local_fail(Error *error, const char *action);

// Carries out the requests that are no READ, STAT or LIST.
void local_run_writes(LocalStore *store, StoreRequest *requests, size_t count);
