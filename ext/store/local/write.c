// Writes that survive a power cut: a file's bytes are synced before it gets its final name, and a
// name counts only once every directory that leads to it is synced.
#include "store/local/files.h"

#include "util/parallel.h"
#include "util/random.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    GROUP_SIZE = 16 // files open at once
};

#define LEAST_THREADED_BYTES (256 * KIB) // in a group; below it, threads cost what they save

typedef struct {
    StoreRequest *request;
    int file;
    bool started; // its bytes are written, and on their way to the disk
    bool synced;
    char temporary[TEMPORARY_NAME_BYTES]; // the name beside the key that is written first; empty if
                                          // there is none
} Pending;

typedef struct {
    LocalStore *store;
    Pending pending[GROUP_SIZE];
    size_t count;
    bool threaded;
    DirectorySet unsynced; // those that gained a name
} Group;

// Some network and FUSE file systems cannot sync a directory, and have nothing better to offer.
static bool sync_directory(const LocalStore *store, const char *path) {
    int directory = guarded_open(&store->roots, path, O_RDONLY | O_DIRECTORY);
    if (directory < 0)
        return false;
    bool ok = content_sync(directory) || errno == EINVAL || errno == ENOTSUP;
    close_quietly(directory);
    return ok;
}

// Syncs the parents of directories that exist too, since an attempt that failed may have made them.
static bool make_root(const LocalStore *store, Error *error) {
    const char *root = store->base.location;
    char path[LIMIT_PATH_BYTES] = "/", parent[LIMIT_PATH_BYTES];
    for (size_t length = 0; root[length] && root[length + 1];) {
        memcpy(parent, path, strlen(path) + 1);
        length += 1 + strcspn(root + length + 1, "/");
        memcpy(path, root, length);
        path[length] = 0;
        struct stat status;
        bool missing = !guarded_stat(&store->roots, path, &status);
        if (missing && errno == OUTSIDE_THE_ROOTS)
            return roots_refuse(error);
        if (missing && !roots_check(&store->roots, path, error))
            return fail_within(error, "a directory above it is missing");
        if (missing && !guarded_mkdir(&store->roots, path) && errno != EEXIST)
            return fail(error, "cannot make the directory %s: %s", path, strerror(errno));
        if (!sync_directory(store, parent) && (missing || errno == EIO))
            return local_fail(error, "sync a directory above it");
    }
    return true;
}

// Never makes the root: a table that was deleted must stay deleted.
static bool make_parents(LocalStore *store, char *path) {
    char *key = path + strlen(store->base.location) + 1;
    for (char *slash = key; (slash = strchr(slash, '/')); slash++) {
        *slash = 0;
        bool made = guarded_mkdir(&store->roots, path);
        *slash = '/';
        if (!made && errno != EEXIST)
            return false;
        Bytes directory = {(const uint8_t *)key, (size_t)(slash - key)};
        if (made && directories_contain(&store->durable_directories, directory))
            store->lost_a_directory = true;
    }
    return true;
}

static bool written_path(const Group *group, const Pending *pending, char path[LIMIT_PATH_BYTES],
                         Error *error) {
    const char *key = pending->request->key;
    if (!pending->temporary[0])
        return local_path(group->store, key, path, error);
    char sibling[LIMIT_PATH_BYTES + sizeof pending->temporary];
    int parent = (int)key_parent(bytes_of_text(key)).size;
    snprintf(sibling, sizeof sibling, "%.*s%s%s", parent, key, parent ? "/" : "",
             pending->temporary);
    return local_path(group->store, sibling, path, error);
}

int local_open_new(LocalStore *store, char *path) {
    const int flags = O_WRONLY | O_CREAT | O_EXCL;
    int file = guarded_open(&store->roots, path, flags);
    if (file < 0 && errno == ENOENT && make_parents(store, path))
        file = guarded_open(&store->roots, path, flags);
    return file;
}

static bool open_new_file(Group *group, Pending *pending, char *path) {
    pending->file = local_open_new(group->store, path);
    return pending->file >= 0;
}

static bool must_be_durable(const StoreRequest *request) {
    return !request->unsynced ||
           (request->operation != STORE_CREATE && request->operation != STORE_REPLACE);
}

static void forget_staged(StagedFile *staged) {
    free(staged->key);
    buffer_free(&staged->content);
    *staged = (StagedFile){0};
}

static void take_staged(StagedFile *staged, Pending *pending) {
    *pending = (Pending){pending->request, staged->file, .started = true, .synced = true};
    memcpy(pending->temporary, staged->temporary, sizeof staged->temporary);
}

// A vacuum may have removed the file meanwhile.
static bool is_staged(const StagedFile *staged, const StoreRequest *request) {
    struct stat status;
    return request->operation == STORE_CREATE && staged->key && !request->origin &&
           bytes_equal(key_parent(bytes_of_text(staged->key)),
                       key_parent(bytes_of_text(request->key))) &&
           rope_equals(request->content, buffer_bytes(&staged->content)) &&
           fstat(staged->file, &status) == 0 && status.st_nlink == 1;
}

static bool begin(Group *group, Pending *pending) {
    StoreRequest *request = pending->request;
    Error *error = &request->error;
    if (is_staged(&group->store->staged, request)) {
        take_staged(&group->store->staged, pending);
        forget_staged(&group->store->staged);
    }
    if (pending->started)
        return true;
    if (request->makes_root && !make_root(group->store, error))
        return false;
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
    if (request->operation != STORE_SYNC)
        return open_new_file(group, pending, path) || local_fail(error, "create");
    pending->file = guarded_open(&group->store->roots, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    return pending->file >= 0 || local_fail(error, "sync");
}

static bool awaits_sync(const StoreRequest *request) {
    return request->error.kind == ERROR_NONE && must_be_durable(request);
}

// Losing the name of a replacement only brings back the whole file from before.
static bool awaits_directory_sync(const StoreRequest *request) {
    return awaits_sync(request) && request->operation != STORE_REPLACE;
}

static void fill(const Pending *pending) {
    StoreRequest *request = pending->request;
    if (request->error.kind == ERROR_NONE && request->operation != STORE_SYNC && !pending->started)
        content_write(pending->file, request, must_be_durable(request));
}

static void sync_pending(const Pending *pending) {
    if (awaits_sync(pending->request) && !pending->synced && !content_sync(pending->file))
        local_fail(&pending->request->error, "sync");
}

// Each request keeps its own error, so that one failure does not stop the others.
static bool fill_and_sync(void *context, size_t index, Error *unused) {
    (void)unused;
    const Group *group = context;
    fill(&group->pending[index]);
    sync_pending(&group->pending[index]);
    return true;
}

// On one thread, all the files are written before any is synced, so that the disk's work overlaps.
static void fill_and_sync_all(Group *group) {
    Error unused;
    ParallelWork work = {fill_and_sync, group, group->count, .waits = true};
    if (group->threaded && parallel_run(&work, &unused))
        return;
    for (size_t i = 0; i < group->count; i++) {
        fill(&group->pending[i]);
        if (group->count > 1 && awaits_sync(group->pending[i].request))
            content_start_writeback(group->pending[i].file);
    }
    for (size_t i = 0; i < group->count; i++)
        sync_pending(&group->pending[i]);
}

static bool publish(Group *group, Pending *pending) {
    StoreRequest *request = pending->request;
    Error *error = &request->error;
    if (!pending->temporary[0])
        return true;
    char from[LIMIT_PATH_BYTES], to[LIMIT_PATH_BYTES];
    if (!written_path(group, pending, from, error) ||
        !local_path(group->store, request->key, to, error))
        return false;
    if (request->operation == STORE_REPLACE) {
        if (!guarded_rename(&group->store->roots, from, to))
            return local_fail(error, "replace");
        pending->temporary[0] = 0;
        return true;
    }
    bool linked = guarded_link(&group->store->roots, from, to);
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
        guarded_unlink(&group->store->roots, path);
}

static bool sync_one_directory(void *context, size_t index, Error *error) {
    const Group *group = context;
    char path[LIMIT_PATH_BYTES];
    return local_path(group->store, group->unsynced.keys.items[index], path, error) &&
           (sync_directory(group->store, path) || local_fail(error, "sync its directory"));
}

static bool sync_directories(Group *group, Error *error) {
    ParallelWork work = {sync_one_directory, group, group->unsynced.keys.count,
                         .waits = group->threaded};
    return parallel_run(&work, error);
}

static bool is_worth_threads(const Group *group) {
    size_t bytes = 0;
    for (size_t i = 0; i < group->count; i++)
        if (group->pending[i].request->operation != STORE_SYNC)
            bytes += group->pending[i].request->content->size;
    return group->count > 1 && bytes >= LEAST_THREADED_BYTES;
}

// Deeper directories that are written to, as of an SSTable or an index, serve only once.
static bool has_lasting_directory(const StoreRequest *request) {
    return request->operation == STORE_CREATE ||
           strchr(request->key, '/') == strrchr(request->key, '/');
}

static void run_group(Group *group) {
    Pending *end = group->pending + group->count;
    DirectorySet *durable = &group->store->durable_directories;
    Error error;
    bool synced = true;
    for (Pending *pending = group->pending; pending < end; pending++)
        begin(group, pending);
    if (atomic_exchange(&group->store->lost_a_directory, false))
        directories_free(durable);
    group->threaded = is_worth_threads(group);
    fill_and_sync_all(group);
    for (Pending *pending = group->pending; pending < end; pending++) {
        if (pending->request->error.kind == ERROR_NONE)
            publish(group, pending);
        if (pending->request->unlocks && pending->request->error.kind == ERROR_NONE)
            local_unlock(&group->store->base);
        release(group, pending);
        if (synced && awaits_directory_sync(pending->request))
            synced =
                directories_note_unsynced(&group->unsynced, durable, pending->request->key, &error);
    }
    synced = synced && sync_directories(group, &error);
    for (Pending *pending = group->pending; pending < end; pending++) {
        StoreRequest *request = pending->request;
        if (awaits_directory_sync(request) && !synced)
            request->error = error;
        if (request->error.kind != ERROR_NONE)
            fail_in_object(&request->error, &group->store->base, request->key);
        else if (awaits_directory_sync(request) && has_lasting_directory(request))
            directories_note_durable(durable, request->key);
    }
    group->count = 0;
    directories_free(&group->unsynced);
}

static bool is_write(StoreOperation operation) {
    return operation == STORE_CREATE || operation == STORE_WRITE || operation == STORE_REPLACE ||
           operation == STORE_SYNC;
}

void local_run_writes(LocalStore *store, StoreRequest *requests, size_t count) {
    Group group = {.store = store};
    for (StoreRequest *request = requests; request < requests + count; request++) {
        HeadStart start = request->head_start;
        request->head_start = (HeadStart){0};
        if (start.close)
            group.pending[group.count++] = (Pending){request, start.file, .started = true};
        else if (is_write(request->operation) && request->error.kind == ERROR_NONE)
            group.pending[group.count++] = (Pending){request, .file = -1};
        if (group.count == GROUP_SIZE)
            run_group(&group);
    }
    if (group.count)
        run_group(&group);
}

// The file stays open until its sync, since one opened later may not hear of a failed writeback.
bool local_start_write(LocalStore *store, StoreRequest *request) {
    Group group = {.store = store};
    Pending pending = {request, .file = -1};
    if (request->head_start.close) {
        pending.file = request->head_start.file;
        request->head_start = (HeadStart){0};
        sync_pending(&pending);
    } else {
        begin(&group, &pending);
    }
    fill(&pending);
    if (request->error.kind != ERROR_NONE) {
        release(&group, &pending);
        return fail_in_object(&request->error, &store->base, request->key);
    }
    content_start_writeback(pending.file);
    request->head_start = (HeadStart){close, pending.file};
    return true;
}

// The CREATE itself reports whatever goes wrong.
void local_stage(Store *base, const StoreRequest *create) {
    Group group = {.store = (LocalStore *)base};
    StagedFile *staged = &group.store->staged;
    StoreRequest request = {STORE_CREATE, staged->key};
    Pending pending = {&request};
    if (staged->key) {
        take_staged(staged, &pending);
        release(&group, &pending);
        forget_staged(staged);
    }
    if (!create)
        return;
    request = (StoreRequest){STORE_CREATE, create->key, .content = create->content};
    pending = (Pending){&request, .file = -1};
    begin(&group, &pending);
    fill(&pending);
    sync_pending(&pending);
    *staged = (StagedFile){strdup(create->key), .file = pending.file};
    memcpy(staged->temporary, pending.temporary, sizeof pending.temporary);
    rope_flatten(create->content, &staged->content);
    if (request.error.kind == ERROR_NONE && staged->key && !staged->content.failed)
        return;
    release(&group, &pending);
    forget_staged(staged);
}
