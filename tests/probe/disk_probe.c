// Shows the test each system call that changes the disk, and lets it fail the call with an errno.
#include "probe.h"

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

typedef int (*Observer)(const char *call, int file);

static Observer observer;

PROBE void probe_observe_disk(Observer next);
void probe_observe_disk(Observer next) {
    observer = next;
}

static int is_refused(const char *call, int file) {
    int cause = observer ? observer(call, file) : 0;
    if (cause)
        errno = cause;
    return cause;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
ssize_t __real_write(int, const void *, size_t), __wrap_write(int, const void *, size_t);
ssize_t __real_writev(int, const struct iovec *, int),
    __wrap_writev(int, const struct iovec *, int);
int __real_fsync(int), __wrap_fsync(int);
int __real_linkat(int, const char *, int, const char *, int),
    __wrap_linkat(int, const char *, int, const char *, int);
int __real_mkdirat(int, const char *, mode_t), __wrap_mkdirat(int, const char *, mode_t);
// NOLINTEND(bugprone-reserved-identifier)

ssize_t __wrap_write(int file, const void *data, size_t size) {
    return is_refused("write", file) ? -1 : __real_write(file, data, size);
}

// One call writes no more than this, as may happen on a network file system.
static size_t most_bytes = SIZE_MAX;

PROBE void probe_cut_writes(size_t most);
void probe_cut_writes(size_t most) {
    most_bytes = most ? most : SIZE_MAX;
}

ssize_t __wrap_writev(int file, const struct iovec *parts, int count) {
    if (is_refused("write", file))
        return -1;
    struct iovec cut[64];
    int taken = 0;
    for (size_t room = most_bytes; taken < count && taken < 64; room -= cut[taken++].iov_len) {
        cut[taken] = parts[taken];
        if (cut[taken].iov_len > room)
            cut[taken].iov_len = room;
    }
    return __real_writev(file, cut, taken);
}

int __wrap_fsync(int file) {
    return is_refused("fsync", file) ? -1 : __real_fsync(file);
}

int __wrap_linkat(int source, const char *from, int target, const char *to, int flags) {
    return is_refused("link", -1) ? -1 : __real_linkat(source, from, target, to, flags);
}

int __wrap_mkdirat(int parent, const char *path, mode_t mode) {
    return is_refused("mkdir", -1) ? -1 : __real_mkdirat(parent, path, mode);
}
