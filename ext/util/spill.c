// Writes a temporary file through stdio, and reads it through a mapping.
#include "util/spill.h"

#include "util/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *temporary_directory(void) {
    const char *const choices[] = {getenv("SQLITE_TMPDIR"), getenv("TMPDIR"), "/var/tmp"};
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (choices[i] && access(choices[i], W_OK | X_OK) == 0)
            return choices[i];
    return "/tmp";
}

static bool fail_to(const char *action, Error *error) {
    const char *cause = strerror(errno);
    return fail(error, "cannot %s a temporary file in %s: %s; SQLITE_TMPDIR names another place",
                action, temporary_directory(), cause);
}

static bool create(Spill *spill, Error *error) {
    char path[LIMIT_PATH_BYTES + sizeof "/lance_XXXXXX"];
    snprintf(path, sizeof path, "%s/lance_XXXXXX", temporary_directory());
    int file = mkostemp(path, O_CLOEXEC);
    if (file < 0)
        return fail_to("create", error);
    unlink(path);
    spill->file = fdopen(file, "w+");
    if (!spill->file)
        close(file);
    return spill->file || fail_no_memory(error);
}

bool spill_append(Spill *spill, Bytes bytes, Error *error) {
    if (!bytes.size)
        return true;
    if (!spill->file && !create(spill, error))
        return false;
    spill->size += bytes.size;
    return fwrite(bytes.data, bytes.size, 1, spill->file) == 1 || fail_to("write", error);
}

bool spill_map(Spill *spill, Bytes *all, Error *error) {
    *all = (Bytes){0};
    if (!spill->file)
        return true;
    if (fflush(spill->file) != 0)
        return fail_to("write", error);
    void *map = mmap(NULL, spill->size, PROT_READ, MAP_SHARED, fileno(spill->file), 0);
    if (map == MAP_FAILED)
        return fail_to("map", error);
    spill->map = map;
    *all = (Bytes){map, spill->size};
    return true;
}

void spill_release(Spill *spill) {
    if (spill->map)
        madvise(spill->map, spill->size, MADV_DONTNEED);
}

void spill_free(Spill *spill) {
    if (spill->map)
        munmap(spill->map, spill->size);
    if (spill->file)
        fclose(spill->file);
    *spill = (Spill){0};
}
