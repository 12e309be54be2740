// Writes that survive a power cut: a file's bytes are synced before it gets its final name, and a
// name counts only once every directory that leads to it is synced.
#include "store/local/write.h"

#include "util/random.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    GROUP_SIZE = 16
}; // files open at once
#define WRITE_STEP (2 * MIB)
#define REMEMBERED_DIRECTORY_BYTES (256 * KIB)

typedef struct {
    StoreRequest *request;
    int file;
    char temporary[24]; // the name beside the key that is written first; empty if there is none
} Pending;

typedef struct {
    LocalStore *store;
    Pending pending[GROUP_SIZE];
    size_t count;
    Buffer unsynced; // keys of the directories that gained a name, each NUL-terminated
} Group;

static size_t parent_length(const char *key, size_t length) {
    while (length > 0 && key[--length] != '/') {
    }
    return length;
}

static bool set_contains(const Buffer *set, const char *key, size_t length) {
    for (size_t at = 0; at < set->size;) {
        const char *member = (const char *)set->data + at;
        size_t member_length = strlen(member);
        if (member_length == length && memcmp(member, key, length) == 0)
            return true;
        at += member_length + 1;
    }
    return false;
}

static void set_add(Buffer *set, const char *key, size_t length) {
    if (!set_contains(set, key, length) && buffer_reserve(set, length + 1)) {
        buffer_append(set, key, length);
        buffer_append_u8(set, 0);
    }
}

static bool sync_file(int file) {
#ifdef F_FULLFSYNC // on macOS, fsync leaves the bytes in the drive's cache
    if (fcntl(file, F_FULLFSYNC) == 0)
        return true;
#endif
    return fsync(file) == 0;
}

// Lets the disk work while we go on; the sync that follows reports any failure.
static void start_writeback(int file) {
#ifdef SYNC_FILE_RANGE_WRITE
    sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
#else
    (void)file;
#endif
}

static bool write_content(int file, const Rope *content, bool will_sync, Error *error) {
    size_t waiting = 0;
    for (size_t i = 0; i < rope_part_count(content); i++) {
        Bytes part = rope_part(content, i);
        for (size_t done = 0; done < part.size;) {
            ssize_t wrote = write(file, part.data + done, size_min(part.size - done, WRITE_STEP));
            if (wrote < 0 && errno == EINTR)
                continue;
            if (wrote < 0)
                return local_fail(error, "write");
            done += (size_t)wrote;
            waiting += (size_t)wrote;
            if (will_sync && waiting >= WRITE_STEP) {
                start_writeback(file);
                waiting = 0;
            }
        }
    }
    return true;
}

// Never makes the root: a table that was deleted must stay deleted.
static bool make_parents(LocalStore *store, char *path) {
    char *key = path + strlen(store->base.location) + 1;
    for (char *slash = key; (slash = strchr(slash, '/')); slash++) {
        *slash = 0;
        bool made = mkdir(path, 0777) == 0;
        *slash = '/';
        if (!made && errno != EEXIST)
            return false;
        if (made && set_contains(&store->durable_directories, key, (size_t)(slash - key)))
            buffer_truncate(&store->durable_directories, 0); // it was deleted since
    }
    return true;
}

static bool written_path(const Group *group, const Pending *pending, char path[LIMIT_PATH_BYTES],
                         Error *error) {
    const char *key = pending->request->key;
    if (!pending->temporary[0])
        return local_path(group->store, key, path, error);
    char sibling[LIMIT_PATH_BYTES + sizeof pending->temporary];
    int parent = (int)parent_length(key, strlen(key));
    snprintf(sibling, sizeof sibling, "%.*s%s%s", parent, key, parent ? "/" : "",
             pending->temporary);
    return local_path(group->store, sibling, path, error);
}

static bool open_new_file(Group *group, Pending *pending, char *path) {
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    pending->file = open(path, flags, 0666);
    if (pending->file < 0 && errno == ENOENT && make_parents(group->store, path))
        pending->file = open(path, flags, 0666);
    return pending->file >= 0;
}

static bool must_be_durable(const StoreRequest *request) {
    return request->operation != STORE_REPLACE &&
           !(request->operation == STORE_CREATE && request->unsynced);
}

static bool begin(Group *group, Pending *pending) {
    StoreRequest *request = pending->request;
    Error *error = &request->error;
    if (request->operation == STORE_CREATE || request->operation == STORE_REPLACE) {
        // Lance takes any other leftover in wal/ for an entry, but ignores names like this one.
        uint64_t suffix;
        if (!random_fill(&suffix, sizeof suffix, error))
            return false;
        snprintf(pending->temporary, sizeof pending->temporary, ".tmp%016" PRIx64, suffix);
    }
    char path[LIMIT_PATH_BYTES];
    if (!written_path(group, pending, path, error))
        return false;
    if (request->operation == STORE_SYNC) {
        pending->file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (pending->file < 0)
            return local_fail(error, "sync");
    } else if (!open_new_file(group, pending, path)) {
        return local_fail(error, "create");
    } else if (!write_content(pending->file, request->content, must_be_durable(request), error)) {
        return false;
    }
    if (group->count > 1 && must_be_durable(request))
        start_writeback(pending->file);
    return true;
}

static bool publish(Group *group, Pending *pending) {
    StoreRequest *request = pending->request;
    Error *error = &request->error;
    if (must_be_durable(request) && !sync_file(pending->file))
        return local_fail(error, "sync");
    if (!pending->temporary[0])
        return true;
    char from[LIMIT_PATH_BYTES], to[LIMIT_PATH_BYTES];
    if (!written_path(group, pending, from, error) ||
        !local_path(group->store, request->key, to, error))
        return false;
    if (request->operation == STORE_REPLACE) {
        if (rename(from, to) != 0)
            return local_fail(error, "replace");
        pending->temporary[0] = 0;
        return true;
    }
    bool linked = link(from, to) == 0;
    int cause = errno;
    // On NFS a link can take effect and still be reported as failed.
    struct stat status;
    request->maybe_done = linked || (fstat(pending->file, &status) == 0 && status.st_nlink > 1);
    if (request->maybe_done)
        return true;
    errno = cause;
    return cause == EEXIST ? fail_as(error, ERROR_TAKEN, "already exists")
                           : local_fail(error, "link");
}

static void release(Group *group, Pending *pending) {
    if (pending->file < 0)
        return;
    close(pending->file);
    // What a failed WRITE left is removed too: it was never published, and the disk may be full.
    const StoreRequest *request = pending->request;
    bool abandoned = request->operation == STORE_WRITE && request->error.kind != ERROR_NONE;
    char path[LIMIT_PATH_BYTES];
    Error ignored;
    if ((pending->temporary[0] || abandoned) && written_path(group, pending, path, &ignored))
        unlink(path);
}

// Whoever made the directories above the key may not have synced them, Lance least of all.
static void note_directories(Group *group, const char *key) {
    size_t length = parent_length(key, strlen(key));
    set_add(&group->unsynced, key, length);
    while (length > 0 && !set_contains(&group->store->durable_directories, key, length)) {
        length = parent_length(key, length);
        set_add(&group->unsynced, key, length);
    }
}

static bool sync_directories(const Group *group, Error *error) {
    const Buffer *keys = &group->unsynced;
    if (!buffer_check(keys, error))
        return false;
    for (size_t at = 0; at < keys->size; at += strlen((const char *)keys->data + at) + 1) {
        char path[LIMIT_PATH_BYTES];
        if (!local_path(group->store, (const char *)keys->data + at, path, error))
            return false;
        int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        bool ok =
            (directory >= 0 && sync_file(directory)) || local_fail(error, "sync its directory");
        if (directory >= 0)
            close(directory);
        if (!ok)
            return false;
    }
    return true;
}

static void remember_directories(LocalStore *store, const char *key) {
    Buffer *known = &store->durable_directories;
    if (known->size > REMEMBERED_DIRECTORY_BYTES || known->failed)
        buffer_truncate(known, 0);
    for (size_t length = strlen(key); (length = parent_length(key, length)) > 0;)
        set_add(known, key, length);
}

static bool awaits_directories(const StoreRequest *request) {
    return request->error.kind == ERROR_NONE && must_be_durable(request);
}

// Each step is done for all the files before the next, so that their syncs share the disk's work.
static void run_group(Group *group) {
    Pending *end = group->pending + group->count;
    for (Pending *pending = group->pending; pending < end; pending++)
        begin(group, pending);
    for (Pending *pending = group->pending; pending < end; pending++) {
        if (pending->request->error.kind == ERROR_NONE)
            publish(group, pending);
        release(group, pending);
        if (awaits_directories(pending->request))
            note_directories(group, pending->request->key);
    }
    Error error;
    bool synced = sync_directories(group, &error);
    for (Pending *pending = group->pending; pending < end; pending++) {
        StoreRequest *request = pending->request;
        if (awaits_directories(request) && !synced)
            request->error = error;
        if (request->error.kind != ERROR_NONE)
            fail_in_object(&request->error, &group->store->base, request->key);
        else if (request->operation == STORE_CREATE && must_be_durable(request))
            remember_directories(group->store, request->key);
    }
    group->count = 0;
    buffer_free(&group->unsynced);
}

static bool is_write(StoreOperation operation) {
    return operation == STORE_CREATE || operation == STORE_WRITE || operation == STORE_REPLACE ||
           operation == STORE_SYNC;
}

void local_run_writes(LocalStore *store, StoreRequest *requests, size_t count) {
    Group group = {.store = store};
    for (StoreRequest *request = requests; request < requests + count; request++) {
        if (is_write(request->operation) && request->error.kind == ERROR_NONE)
            group.pending[group.count++] = (Pending){.request = request, .file = -1};
        if (group.count == GROUP_SIZE)
            run_group(&group);
    }
    if (group.count)
        run_group(&group);
}
