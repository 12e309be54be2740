// Takes bytes into an open file, and on to the disk.
#include "store/local/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#define WRITEBACK_STEP (512 * KIB)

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

bool content_write_rope(int file, const Rope *content, bool will_sync, Error *error) {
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

bool content_write(int file, StoreRequest *request, bool will_sync) {
    return request->origin ? origin_write(file, request, will_sync)
                           : content_write_rope(file, request->content, will_sync, &request->error);
}
