// The inside of the local store: its state, paths, errors from errno, and its operations.
#pragma once

#include "store/local/directories.h"
#include "store/local/guarded.h"
#include "store/store.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/stat.h>

enum {
    TEMPORARY_NAME_BYTES = 24
};

// A synced file under a temporary name; see store_stage.
typedef struct {
    char *key; // that it was meant for; NULL if there is none
    char temporary[TEMPORARY_NAME_BYTES];
    int file;
    Buffer content;
} StagedFile;

typedef struct {
    Store base;
    Roots roots;
    DirectorySet durable_directories; // whose whole path is known to be on disk
    atomic_bool lost_a_directory;     // one of those had to be made again, so none can be trusted
    bool is_locked;
    int lock;
    StagedFile staged;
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

// READ and STAT of a local file.
MUST_USE bool local_read(const LocalStore *store, StoreRequest *request);

// LIST of a local directory.
MUST_USE bool local_list(const LocalStore *store, StoreRequest *request);

// DELETE and DELETE_DIRECTORY in a local directory.
MUST_USE bool local_delete(LocalStore *store, StoreRequest *request);

// Carries out each CREATE, WRITE, REPLACE and SYNC, and passes over the others.
void local_run_writes(LocalStore *store, StoreRequest *requests, size_t count);
bool local_start_write(LocalStore *store, StoreRequest *request);
void local_stage(Store *store, const StoreRequest *create);
// A quicker way for a batch that is all copies. False if it has left them to the usual one.
MUST_USE bool local_run_in_bulk(LocalStore *store, StoreRequest *requests, size_t count);
// Makes a file to write, and the directories above it. -1 and errno if it fails.
int local_open_new(LocalStore *store, char *path);

// Writes the request's content to a new, empty file. A failure goes into the request's error.
bool content_write(int file, StoreRequest *request, bool will_sync);
// Its two ways.
bool origin_write(int file, StoreRequest *request, bool will_sync);
MUST_USE bool content_write_rope(int file, const Rope *content, bool will_sync, Error *error);

// Lets the disk work while we go on; the sync that follows reports any failure.
void content_start_writeback(int file);
// Sets errno if it fails.
MUST_USE bool content_sync(int file);

// The lock of a local store: flock on its root, which needs no file and ends with the process.
MUST_USE bool local_lock(Store *store, StoreLock kind, Error *error);
void local_unlock(Store *store);
