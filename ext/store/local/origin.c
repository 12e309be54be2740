// Fills a file from an object of another store.
#include "store/copy.h"
#include "store/local/files.h"

#include <fcntl.h>
#include <unistd.h>

#define KERNEL_STEP (8 * MIB)

static bool write_pieces(int file, StoreRequest *request, uint64_t offset, bool will_sync) {
    const StoreObject *origin = request->origin;
    PieceReader reader = {origin, origin->store->traits.read_bytes, offset};
    bool ok;
    while ((ok = piece_reader_next(&reader, &request->error)) && reader.count) {
        Rope pieces = {0};
        for (size_t i = 0; i < reader.count; i++)
            rope_borrow(&pieces, buffer_bytes(&reader.pieces[i].data));
        ok = rope_check(&pieces, &request->error) &&
             content_write_rope(file, &pieces, will_sync, &request->error);
        rope_free(&pieces);
        if (!ok)
            break;
    }
    piece_reader_free(&reader);
    return ok;
}

// The kernel copies without a pass through our memory, and some file systems share the blocks. It
// stops at any trouble, for which reading and writing then find the words. Returns how far it came.
static uint64_t copy_in_kernel(int file, const StoreObject *origin, bool will_sync) {
    uint64_t done = 0;
#ifdef __linux__
    char path[LIMIT_PATH_BYTES];
    LocalStore from = {*origin->store};
    struct stat status;
    Error ignored;
    int source = roots_load(&from.roots, origin->store->location, &ignored) &&
                         store_key_is_safe(origin->key) &&
                         local_path(&from, origin->key, path, &ignored)
                     ? guarded_open(&from.roots, path, O_RDONLY | O_NONBLOCK | O_NOCTTY)
                     : -1;
    roots_free(&from.roots);
    if (source < 0)
        return 0;
    bool fits = fstat(source, &status) == 0 && (uint64_t)status.st_size == origin->size;
    while (fits && done < origin->size && interrupt_check(origin->store->interrupt, &ignored)) {
        ssize_t copied = copy_file_range(source, NULL, file, NULL,
                                         size_min(origin->size - done, KERNEL_STEP), 0);
        if (copied <= 0)
            break;
        done += (uint64_t)copied;
        if (will_sync && copied >= (ssize_t)MIB)
            content_start_writeback(file);
    }
    close(source);
#else
    (void)file, (void)origin, (void)will_sync;
#endif
    return done;
}

bool origin_write(int file, StoreRequest *request, bool will_sync) {
    const StoreObject *origin = request->origin;
    uint64_t done =
        origin->store->traits.has_directories ? copy_in_kernel(file, origin, will_sync) : 0;
    return write_pieces(file, request, done, will_sync);
}
