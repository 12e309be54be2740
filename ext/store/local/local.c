#include "store/local/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

static bool is_absent(int cause) {
    return cause == ENOENT || cause == ENOTDIR;
}

bool local_fail(Error *error, const char *action) {
    int cause = errno;
    ErrorKind kind = is_absent(cause) ? ERROR_ABSENT : ERROR_FAILED;
    return fail_as(error, cause == ENOMEM ? ERROR_NO_MEMORY : kind, "cannot %s: %s", action,
                   strerror(cause));
}

bool local_path(const LocalStore *store, const char *key, char path[LIMIT_PATH_BYTES],
                Error *error) {
    size_t root = strlen(store->base.location), length = strlen(key);
    if (root + 1 + length >= LIMIT_PATH_BYTES)
        return fail(error, "over the path limit of %zu bytes", LIMIT_PATH_BYTES);
    memcpy(path, store->base.location, root);
    if (length)
        path[root++] = '/';
    memcpy(path + root, key, length + 1);
    char resolved[LIMIT_PATH_BYTES];
    return !store->roots.confined || roots_resolve(&store->roots, path, resolved, error);
}

static StoreInfo info_of(const struct stat *status) {
    return (StoreInfo){(uint64_t)status->st_size,
                       {status->st_mtim.tv_sec, (int32_t)status->st_mtim.tv_nsec}};
}

static bool take_info(const struct stat *status, StoreRequest *request) {
    request->info = info_of(status);
    return S_ISREG(status->st_mode) || fail(&request->error, "not a regular file");
}

static bool read_open_file(int file, StoreRequest *request) {
    Error *error = &request->error;
    struct stat status;
    if (fstat(file, &status) != 0)
        return local_fail(error, "read");
    if (!take_info(&status, request) || !store_check_size(request, request->info.size, error))
        return false;
    size_t size = request->info.size, start = 0;
    if (request->length) {
        start = request->from_end ? size - size_min(size, request->length)
                                  : size_min(size, request->offset);
        size = size_min(size - start, request->length);
    }
    Buffer *data = &request->data;
    if (!buffer_reserve(data, size))
        return fail_no_memory(error);
    while (data->size < size) {
        ssize_t got = pread(file, data->data + data->size, size_min(size - data->size, GIB),
                            (off_t)(start + data->size));
        if (got == 0)
            return fail(error, "the file shrank while it was read");
        if (got < 0 && errno != EINTR)
            return local_fail(error, "read");
        data->size += got > 0 ? (size_t)got : 0;
    }
    return true;
}

static bool read_file(const char *path, StoreRequest *request) {
    // Without O_NONBLOCK, opening a FIFO would wait for a writer.
    int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0)
        return local_fail(&request->error, "read");
    bool ok = read_open_file(file, request);
    close(file);
    return ok;
}

static bool stat_file(const char *path, StoreRequest *request) {
    struct stat status;
    return stat(path, &status) == 0 ? take_info(&status, request)
                                    : local_fail(&request->error, "read");
}

typedef struct {
    LocalStore *store;
    StoreRequest *request;
    char path[LIMIT_PATH_BYTES]; // of the entry being visited
    size_t name_start;           // where its name in the listing begins
} Walk;

static bool list_directory(Walk *walk, size_t length, size_t depth);

// A link that leaves the roots is listed as what it is, so that opening it fails and it is not
// silently passed over, but without its target's size and time.
static bool may_follow(const Walk *walk) {
    Error ignored;
    char resolved[LIMIT_PATH_BYTES];
    return !walk->store->roots.confined ||
           roots_resolve(&walk->store->roots, walk->path, resolved, &ignored);
}

static bool list_entry(Walk *walk, DIR *directory, const struct dirent *entry, size_t length,
                       size_t depth) {
    StoreRequest *request = walk->request;
    bool is_directory = entry->d_type == DT_DIR, is_link = false;
    struct stat status = {0};
    if (!is_directory && (request->details || entry->d_type != DT_REG)) {
        // A file that vanishes during the listing was never there.
        if (fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            return is_absent(errno) || local_fail(&request->error, "list");
        is_link = S_ISLNK(status.st_mode);
        struct stat target;
        bool has_target = is_link && stat(walk->path, &target) == 0;
        is_directory = S_ISDIR(has_target ? target.st_mode : status.st_mode);
        if (has_target && may_follow(walk))
            status = target;
    }
    if (is_directory && request->recursive && !is_link)
        return list_directory(walk, length, depth + 1);
    Bytes name = {(const uint8_t *)walk->path + walk->name_start, length - walk->name_start};
    StoreListing *listing = &request->listing;
    if (!store_listing_add(listing, name, is_directory, info_of(&status), &request->error))
        return false;
    listing->entries[listing->count - 1].is_link = is_link;
    return true;
}

static bool list_entries(Walk *walk, DIR *directory, size_t length, size_t depth) {
    Error *error = &walk->request->error;
    walk->path[length] = '/';
    for (size_t seen = 0;; seen++) {
        if (seen % 1024 == 0 && !interrupt_check(walk->store->base.interrupt, error))
            return false;
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry)
            return errno == 0 || local_fail(error, "list");
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        size_t name_length = strlen(entry->d_name);
        if (length + 1 + name_length >= sizeof walk->path)
            return fail(error, "holds a name over the path limit of %zu bytes", LIMIT_PATH_BYTES);
        memcpy(walk->path + length + 1, entry->d_name, name_length + 1);
        if (!list_entry(walk, directory, entry, length + 1 + name_length, depth))
            return false;
    }
}

static bool list_directory(Walk *walk, size_t length, size_t depth) {
    Error *error = &walk->request->error;
    if (depth > LIMIT_DIRECTORY_DEPTH)
        return fail(error, "over the directory depth limit of %zu", LIMIT_DIRECTORY_DEPTH);
    DIR *directory = opendir(walk->path);
    if (!directory)
        return is_absent(errno) || local_fail(error, "list");
    walk->request->listing.exists = true;
    bool ok = list_entries(walk, directory, length, depth);
    closedir(directory);
    return ok;
}

static bool run_read(LocalStore *store, StoreRequest *request) {
    Walk walk;
    if (!interrupt_check(store->base.interrupt, &request->error) ||
        !local_path(store, request->key, walk.path, &request->error))
        return false;
    if (request->operation == STORE_READ)
        return read_file(walk.path, request);
    if (request->operation == STORE_STAT)
        return stat_file(walk.path, request);
    walk.store = store;
    walk.request = request;
    walk.name_start = strlen(walk.path) + 1;
    return list_directory(&walk, walk.name_start - 1, 0);
}

static void run(Store *base, StoreRequest *requests, size_t count) {
    LocalStore *store = (LocalStore *)base;
    bool has_writes = false;
    for (StoreRequest *request = requests; request < requests + count; request++) {
        if (request->operation > STORE_LIST)
            has_writes = true;
        else if (request->error.kind == ERROR_NONE && !run_read(store, request))
            fail_in_object(&request->error, base, request->key);
    }
    if (has_writes)
        local_run_writes(store, requests, count);
}

static void close_store(Store *base) {
    LocalStore *store = (LocalStore *)base;
    roots_free(&store->roots);
    buffer_free(&store->durable_directories);
    free(store);
}

static bool locate(LocalStore *store, const char *path, Error *error) {
    char resolved[LIMIT_PATH_BYTES];
    if (!roots_load(&store->roots, error) || !roots_resolve(&store->roots, path, resolved, error))
        return false;
    store->base.location = strdup(resolved);
    return store->base.location || fail_no_memory(error);
}

bool local_store_open(const char *path, Store **opened, Error *error) {
    LocalStore *store = calloc(1, sizeof *store);
    if (!store)
        return fail_no_memory(error);
    store->base.run = run;
    store->base.close = close_store;
    if (!locate(store, path, error)) {
        store_close(&store->base);
        return false;
    }
    *opened = &store->base;
    return true;
}
