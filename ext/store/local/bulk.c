// Copies many files from a disk with two syncs of the whole file system, where a sync of each would
// cost several times as much as the copying. No file gets its name before its bytes are durable.
#include "store/local/files.h"

#include "util/random.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#ifdef __linux__

#include <sys/vfs.h>

#define EXT4_KIND 0xef53
#define XFS_KIND 0x58465342
#define BTRFS_KIND 0x9123683e

enum {
    FEWEST_FILES = 32
};

typedef struct {
    LocalStore *store;
    StoreRequest *requests;
    uint64_t suffix; // of the first temporary name
} Bulk;

static bool temporary_path(const Bulk *bulk, size_t index, char path[LIMIT_PATH_BYTES]) {
    StoreRequest *request = &bulk->requests[index];
    char key[LIMIT_PATH_BYTES + 32];
    int parent = (int)key_parent(bytes_of_text(request->key)).size;
    snprintf(key, sizeof key, "%.*s%s.tmp%016" PRIx64, parent, request->key, parent ? "/" : "",
             bulk->suffix + index);
    return local_path(bulk->store, key, path, &request->error);
}

static void write_temporary(const Bulk *bulk, size_t index) {
    StoreRequest *request = &bulk->requests[index];
    char path[LIMIT_PATH_BYTES];
    if (!temporary_path(bulk, index, path))
        return;
    int file = local_open_new(bulk->store, path);
    if (file < 0) {
        local_fail(&request->error, "create");
        return;
    }
    origin_write(file, request, true);
    close(file);
}

static void give_name(const Bulk *bulk, size_t index) {
    StoreRequest *request = &bulk->requests[index];
    char from[LIMIT_PATH_BYTES], to[LIMIT_PATH_BYTES];
    if (!temporary_path(bulk, index, from))
        return;
    if (request->error.kind == ERROR_NONE &&
        local_path(bulk->store, request->key, to, &request->error) &&
        !guarded_link(&bulk->store->roots, from, to))
        local_fail(&request->error, "link");
    guarded_unlink(&bulk->store->roots, from);
}

// `root` was opened before the writes, so that it hears of any that failed on their way to the
// disk.
static void sync_all(const Bulk *bulk, size_t count, int root) {
    if (syncfs(root) == 0)
        return;
    int cause = errno;
    for (size_t i = 0; i < count; i++) {
        errno = cause;
        if (bulk->requests[i].error.kind == ERROR_NONE)
            local_fail(&bulk->requests[i].error, "sync");
    }
}

// On a network or a FUSE file system, syncfs need not reach the storage behind it.
static bool is_on_a_local_disk(int root) {
    struct statfs about;
    return fstatfs(root, &about) == 0 &&
           (about.f_type == EXT4_KIND || about.f_type == XFS_KIND || about.f_type == BTRFS_KIND);
}

bool local_run_in_bulk(LocalStore *store, StoreRequest *requests, size_t count) {
    Bulk bulk = {store, requests};
    Error ignored;
    if (count < FEWEST_FILES)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!requests[i].origin || requests[i].error.kind != ERROR_NONE)
            return false;
    int root = guarded_open(&store->roots, store->base.location, O_RDONLY | O_DIRECTORY);
    if (root < 0)
        return false;
    bool runs = is_on_a_local_disk(root) && random_fill(&bulk.suffix, sizeof bulk.suffix, &ignored);
    if (runs) {
        for (size_t i = 0; i < count; i++)
            write_temporary(&bulk, i);
        sync_all(&bulk, count, root);
        for (size_t i = 0; i < count; i++)
            give_name(&bulk, i);
        sync_all(&bulk, count, root);
    }
    for (size_t i = 0; runs && i < count; i++)
        if (requests[i].error.kind != ERROR_NONE)
            fail_in_object(&requests[i].error, &store->base, requests[i].key);
    close(root);
    return runs;
}

#else

bool local_run_in_bulk(LocalStore *store, StoreRequest *requests, size_t count) {
    (void)store, (void)requests, (void)count;
    return false;
}

#endif
