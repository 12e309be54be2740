// Deletes a name below the store's root. Each directory on the way is opened from the one before,
// so that no link, even one that appears meanwhile, can lead the deletion elsewhere.
#include "store/local/files.h"

#include <fcntl.h>
#include <unistd.h>

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

// Explains why `name` could not be opened as a directory. True if nothing can lie below it.
static bool holds_nothing(int parent, const char *name, Error *error) {
    int cause = errno;
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode))
        return fail(error, "cannot delete through the symbolic link '%s'", name);
    errno = cause;
    return means_absent(cause) || local_fail(error, "delete");
}

static bool remove_name(int parent, const char *name, bool is_directory, Error *error) {
    if (unlinkat(parent, name, is_directory ? AT_REMOVEDIR : 0) == 0 || errno == ENOENT)
        return true;
    if (is_directory && (errno == ENOTEMPTY || errno == EEXIST))
        return fail_as(error, ERROR_TAKEN, "the directory is not empty");
    // local_fail would call this absent, but a file or a link has the name.
    return errno == ENOTDIR ? fail(error, "cannot delete: it is not a directory")
                            : local_fail(error, "delete");
}

bool local_delete(LocalStore *store, StoreRequest *request) {
    Error *error = &request->error;
    bool is_directory = request->operation == STORE_DELETE_DIRECTORY;
    if (is_directory)
        directories_free(&store->durable_directories);
    char key[LIMIT_PATH_BYTES], root[LIMIT_PATH_BYTES];
    if (!local_path(store, "", root, error))
        return false;
    memcpy(key, request->key, strlen(request->key) + 1);
    int parent = guarded_open(&store->roots, root, DIRECTORY_FLAGS);
    if (parent < 0)
        return errno == OUTSIDE_THE_ROOTS ? roots_refuse(error)
                                          : holds_nothing(AT_FDCWD, root, error);
    char *name = key;
    for (char *slash; (slash = strchr(name, '/')); name = slash + 1) {
        *slash = 0;
        int child = openat(parent, name, DIRECTORY_FLAGS);
        bool gone = child < 0 && holds_nothing(parent, name, error);
        close(parent);
        if (child < 0)
            return gone;
        parent = child;
    }
    bool ok = remove_name(parent, name, is_directory, error);
    close(parent);
    return ok;
}
