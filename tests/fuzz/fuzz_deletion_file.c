// Roaring bitmaps and Arrow deletion files.
#include "fuzz.h"

#include "format/deletion_file.h"
#include "format/roaring.h"

enum {
    PROBED_VALUES = 1 << 12
};

// The highest values of an accepted bitmap must survive being written and read again.
static void rewrite_top(const Roaring *set) {
    uint32_t values[PROBED_VALUES];
    size_t count = 0;
    uint64_t lowest = set->maximum < PROBED_VALUES ? 0 : set->maximum - PROBED_VALUES + 1;
    for (uint64_t value = lowest; value <= set->maximum; value++)
        if (roaring_contains(set, (uint32_t)value))
            values[count++] = (uint32_t)value;
    require(lowest ? count <= set->cardinality : count == set->cardinality);

    Buffer out = {0};
    Roaring again;
    Error error;
    roaring_write(values, count, &out);
    require(roaring_open(buffer_bytes(&out), &again, &error));
    require(again.cardinality == count && again.maximum == set->maximum);
    buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Bytes bytes = {data, size};
    Error error;
    Roaring set;
    DeletedRows deleted;
    if (roaring_open(bytes, &set, &error))
        rewrite_top(&set);
    if (deletion_file_read(DELETION_FILE_ARROW, bytes, &deleted, &error))
        require(deleted.count <= (uint64_t)deleted.highest + 1);
    return 0;
}
