// Writes through the system's cache, or past it where that would only be filled in vain.
#include "store/local/content.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#define WRITEBACK_STEP (512 * KIB)
#define LEAST_DIRECT_BYTES (256 * KIB)
#define DIRECT_STEP MIB
#define DIRECT_ALIGNMENT (4 * KIB)

enum {
    PARTS_AT_ONCE = 16 // POSIX promises no more
};

bool content_sync(int file) {
#ifdef F_FULLFSYNC // on macOS, fsync leaves the bytes in the drive's cache
    if (fcntl(file, F_FULLFSYNC) == 0)
        return true;
#endif
    return fsync(file) == 0;
}

void content_start_writeback(int file) {
#ifdef SYNC_FILE_RANGE_WRITE
    sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
#else
    (void)file;
#endif
}

// False where the system or the file system has no direct writes.
static bool set_direct(int file, bool direct) {
#ifdef O_DIRECT
    return fcntl(file, F_SETFL, direct ? O_DIRECT : 0) == 0;
#else
    (void)file, (void)direct;
    return false;
#endif
}

// A disk may refuse a direct write for its alignment, and then the rest goes through the cache.
static bool write_all(int file, Bytes bytes, bool *direct, Error *error) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t wrote = write(file, bytes.data + done, bytes.size - done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno == EINVAL && *direct && set_direct(file, false))
            *direct = false;
        else if (errno != EINTR)
            return local_fail(error, "write");
    }
    return true;
}

// One call for many parts lets the kernel fill its cache in larger pieces.
static ssize_t write_step(int file, RopeReader reader) {
    struct iovec parts[PARTS_AT_ONCE];
    int count = 0;
    Bytes part;
    for (size_t room = WRITEBACK_STEP;
         count < PARTS_AT_ONCE && (part = rope_take(&reader, room)).size; room -= part.size)
        parts[count++] = (struct iovec){(void *)part.data, part.size};
    return writev(file, parts, count);
}

static bool write_cached(int file, const Rope *content, bool will_sync, Error *error) {
    RopeReader reader = {content};
    for (size_t done = 0, started = 0; done < content->size;) {
        ssize_t wrote = write_step(file, reader);
        if (wrote < 0 && errno != EINTR)
            return local_fail(error, "write");
        if (wrote < 0)
            continue;
        rope_read(&reader, (size_t)wrote, NULL);
        done += (size_t)wrote;
        if (will_sync && done - started >= WRITEBACK_STEP) {
            content_start_writeback(file);
            started = done;
        }
    }
    return true;
}

static bool seek(int file, size_t offset, Error *error) {
    return lseek(file, (off_t)offset, SEEK_SET) >= 0 || local_fail(error, "write");
}

// Only whole blocks can go directly. The rest goes first, so that the disk takes both at once.
static bool write_direct(int file, const Rope *content, uint8_t *aligned, Error *error) {
    size_t rest = content->size % DIRECT_ALIGNMENT, whole = content->size - rest;
    bool direct = false;
    RopeReader head = {content}, tail = head;
    rope_read(&tail, whole, NULL);
    rope_read(&tail, rest, aligned);
    if (!seek(file, whole, error) || !write_all(file, (Bytes){aligned, rest}, &direct, error) ||
        !seek(file, 0, error))
        return false;
    content_start_writeback(file);
    direct = set_direct(file, true);
    for (size_t done = 0, step; done < whole; done += step) {
        step = size_min(whole - done, DIRECT_STEP);
        rope_read(&head, step, aligned);
        if (!write_all(file, (Bytes){aligned, step}, &direct, error))
            return false;
    }
    return true;
}

bool content_write(int file, StoreRequest *request, bool will_sync) {
    const Rope *content = request->content;
    Error *error = &request->error;
    if (!will_sync || !request->seldom_read || content->size < LEAST_DIRECT_BYTES)
        return write_cached(file, content, will_sync, error);
    uint8_t *room = malloc(size_min(content->size, DIRECT_STEP) + DIRECT_ALIGNMENT);
    if (!room)
        return fail_no_memory(error);
    bool ok = write_direct(file, content, room + (-(uintptr_t)room % DIRECT_ALIGNMENT), error);
    free(room);
    return ok;
}
