// Paths, sizes and errors of local files.
#include "store/local/files.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

bool local_fail(Error *error, const char *action) {
    int cause = errno;
    if (cause == OUTSIDE_THE_ROOTS)
        return roots_refuse(error);
    if (cause == ENOSYS)
        return fail(error,
                    "cannot %s: %s (LANCE_SQLITE_ROOTS needs openat2, of Linux 5.6 or later)",
                    action, strerror(cause));
    ErrorKind kind = means_absent(cause) ? ERROR_ABSENT : ERROR_FAILED;
    return fail_as(error, cause == ENOMEM ? ERROR_NO_MEMORY : kind, "cannot %s: %s", action,
                   strerror(cause));
}

bool local_path(const LocalStore *store, const char *key, char path[LIMIT_PATH_BYTES],
                Error *error) {
    size_t root = strlen(store->base.location), length = strlen(key);
    if (root + 1 + length >= LIMIT_PATH_BYTES)
        return fail_over_limit(error, "over the path limit of %zu bytes", LIMIT_PATH_BYTES);
    memcpy(path, store->base.location, root);
    if (length)
        path[root++] = '/';
    memcpy(path + root, key, length + 1);
    return true;
}

StoreInfo local_info(const struct stat *status) {
    return (StoreInfo){(uint64_t)status->st_size,
                       {status->st_mtim.tv_sec, (int32_t)status->st_mtim.tv_nsec}};
}
