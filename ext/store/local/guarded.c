// Opens paths without following links, and changes names only in a directory that was opened so.
#include "store/local/guarded.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#ifdef __linux__
#include <linux/openat2.h>
#include <sys/syscall.h>

#define ONLY_TO_LOOK O_PATH

static int open_without_links(const char *path, int flags) {
    struct open_how how = {.flags = (unsigned)flags,
                           .mode = flags & O_CREAT ? 0666 : 0,
                           .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}
#else
#define ONLY_TO_LOOK (O_RDONLY | O_NONBLOCK | O_NOCTTY)

static int open_without_links(const char *path, int flags) {
    return open(path, (flags & ~O_NOFOLLOW) | O_NOFOLLOW_ANY, 0666);
}
#endif

void close_quietly(int file) {
    int cause = errno;
    close(file);
    errno = cause;
}

int guarded_open(const Roots *roots, const char *path, int flags) {
    flags |= O_CLOEXEC;
    if (!roots->confined)
        return open(path, flags, 0666);
    int file = open_without_links(path, flags);
    if (file >= 0 || errno != ELOOP)
        return file;
    char resolved[LIMIT_PATH_BYTES];
    Error refusal = {ERROR_FAILED};
    if (!(flags & O_NOFOLLOW) && roots_resolve(roots, path, resolved, &refusal)) {
        file = open_without_links(resolved, flags);
        if (file >= 0 || errno != ELOOP)
            return file;
    }
    errno = refusal.kind == ERROR_NO_MEMORY ? ENOMEM : OUTSIDE_THE_ROOTS;
    return -1;
}

DIR *guarded_opendir(const Roots *roots, const char *path) {
    if (!roots->confined)
        return opendir(path);
    int file = guarded_open(roots, path, O_RDONLY | O_NONBLOCK | O_DIRECTORY);
    DIR *directory = file < 0 ? NULL : fdopendir(file);
    if (!directory && file >= 0)
        close_quietly(file);
    return directory;
}

bool guarded_stat(const Roots *roots, const char *path, struct stat *status) {
    if (!roots->confined)
        return stat(path, status) == 0;
    int file = guarded_open(roots, path, ONLY_TO_LOOK);
    if (file < 0)
        return false;
    bool ok = fstat(file, status) == 0;
    close_quietly(file);
    return ok;
}

// A directory as the calls that end in "at" take it.
typedef struct {
    int file;
    size_t skipped; // of a path in it, to get the name that goes with `file`
} Parent;

static bool parent_open(const Roots *roots, const char *path, Parent *parent) {
    *parent = (Parent){AT_FDCWD};
    if (!roots->confined)
        return true;
    char directory[LIMIT_PATH_BYTES];
    parent->skipped = (size_t)(strrchr(path, '/') + 1 - path);
    snprintf(directory, sizeof directory, "%.*s", (int)size_max(parent->skipped - 1, 1), path);
    parent->file = guarded_open(roots, directory, ONLY_TO_LOOK | O_DIRECTORY);
    return parent->file >= 0;
}

// Passes on the outcome of the call that used it.
static bool parent_close(Parent parent, int result) {
    if (parent.file != AT_FDCWD)
        close_quietly(parent.file);
    return result == 0;
}

bool guarded_mkdir(const Roots *roots, const char *path) {
    Parent in;
    return parent_open(roots, path, &in) &&
           parent_close(in, mkdirat(in.file, path + in.skipped, 0777));
}

bool guarded_unlink(const Roots *roots, const char *path) {
    Parent in;
    return parent_open(roots, path, &in) &&
           parent_close(in, unlinkat(in.file, path + in.skipped, 0));
}

bool guarded_link(const Roots *roots, const char *from, const char *to) {
    Parent in;
    return parent_open(roots, to, &in) &&
           parent_close(in, linkat(in.file, from + in.skipped, in.file, to + in.skipped, 0));
}

bool guarded_rename(const Roots *roots, const char *from, const char *to) {
    Parent in;
    return parent_open(roots, to, &in) &&
           parent_close(in, renameat(in.file, from + in.skipped, in.file, to + in.skipped));
}
