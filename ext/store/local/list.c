// Walks a directory, and the ones below it if asked, without entering links.
#include "store/local/files.h"

#include "util/text.h"

#include <dirent.h>
#include <fcntl.h>

typedef struct {
    const LocalStore *store;
    StoreRequest *request;
    char path[LIMIT_PATH_BYTES]; // of the entry being visited
    size_t name_start;           // where its name in the listing begins
} Walk;

static bool list_directory(Walk *walk, size_t length, size_t depth);

// A link that leaves the roots is listed as the kind of thing that it leads to, so that opening it
// fails and it is not silently passed over, but without its target's size and time.
static void describe_link(const Walk *walk, bool *is_directory, StoreInfo *info) {
    struct stat target;
    if (guarded_stat(&walk->store->roots, walk->path, &target))
        *info = local_info(&target);
    else if (errno != OUTSIDE_THE_ROOTS || stat(walk->path, &target) != 0)
        return;
    *is_directory = S_ISDIR(target.st_mode);
}

static bool list_entry(Walk *walk, DIR *directory, const struct dirent *entry, size_t length,
                       size_t depth) {
    StoreRequest *request = walk->request;
    bool is_directory = entry->d_type == DT_DIR, is_link = false;
    StoreInfo info = {0};
    if (!is_directory && (request->details || entry->d_type != DT_REG)) {
        struct stat status;
        // A file that vanishes during the listing was never there.
        if (fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            return means_absent(errno) || local_fail(&request->error, "list");
        is_link = S_ISLNK(status.st_mode);
        is_directory = S_ISDIR(status.st_mode);
        info = local_info(&status);
        if (is_link)
            describe_link(walk, &is_directory, &info);
    }
    if (is_directory && request->recursive && !is_link)
        return list_directory(walk, length, depth + 1);
    StoreEntry found = {walk->path + walk->name_start, is_directory, info, is_link};
    return store_listing_add(request, &found, &request->error);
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
            return fail_over_limit(error, "holds a name over the path limit of %zu bytes",
                                   LIMIT_PATH_BYTES);
        memcpy(walk->path + length + 1, entry->d_name, name_length + 1);
        if (!list_entry(walk, directory, entry, length + 1 + name_length, depth))
            return false;
    }
}

static bool list_directory(Walk *walk, size_t length, size_t depth) {
    Error *error = &walk->request->error;
    if (depth > LIMIT_DIRECTORY_DEPTH)
        return fail_over_limit(error, "over the directory depth limit of %zu",
                               LIMIT_DIRECTORY_DEPTH);
    DIR *directory = guarded_opendir(&walk->store->roots, walk->path);
    if (!directory)
        return means_absent(errno) || local_fail(error, "list");
    walk->request->listing.exists = true;
    bool ok = list_entries(walk, directory, length, depth);
    closedir(directory);
    return ok;
}

bool local_list(const LocalStore *store, StoreRequest *request) {
    Walk walk;
    if (!local_path(store, request->key, walk.path, &request->error))
        return false;
    walk.store = store;
    walk.request = request;
    walk.name_start = strlen(walk.path) + !text_ends_with(request->key, "/");
    return list_directory(&walk, walk.name_start - 1, 0);
}
