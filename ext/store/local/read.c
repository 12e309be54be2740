// Reads a regular file or a range of it, and refuses anything else.
#include "store/local/files.h"

#include <fcntl.h>
#include <unistd.h>

static bool take_info(const struct stat *status, StoreRequest *request) {
    request->info = local_info(status);
    if (request->directory && request->operation == STORE_STAT)
        return S_ISDIR(status->st_mode) || fail(&request->error, "not a directory");
    return S_ISREG(status->st_mode) || fail(&request->error, "not a regular file");
}

static bool read_open_file(int file, StoreRequest *request) {
    Error *error = &request->error;
    if (!store_check_size(request, request->info.size, error))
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

static bool read_file(const Roots *roots, const char *path, StoreRequest *request) {
    KeptFile *kept = request->kept;
    if (kept && kept->open.close) {
        request->info = kept->info;
        return read_open_file(kept->open.file, request);
    }
    // Without O_NONBLOCK, opening a FIFO would wait for a writer.
    int file = guarded_open(roots, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return local_fail(&request->error, "read");
    struct stat status;
    bool ok = (fstat(file, &status) == 0 || local_fail(&request->error, "read")) &&
              take_info(&status, request) && read_open_file(file, request);
    if (ok && kept)
        *kept = (KeptFile){{close, file}, request->info};
    else
        close(file);
    return ok;
}

static bool stat_file(const Roots *roots, const char *path, StoreRequest *request) {
    struct stat status;
    return guarded_stat(roots, path, &status) ? take_info(&status, request)
                                              : local_fail(&request->error, "read");
}

bool local_read(const LocalStore *store, StoreRequest *request) {
    char path[LIMIT_PATH_BYTES];
    return local_path(store, request->key, path, &request->error) &&
           (request->operation == STORE_READ ? read_file : stat_file)(&store->roots, path, request);
}
