// The growth of typed vectors.
#include "util/vector.h"

#include <stdint.h>
#include <sys/mman.h>

#define LARGE_PAGE_BYTES ((size_t)2 << 20)

void vector_will_fill(void *items, size_t size) {
    size_t skipped = -(uintptr_t)items % LARGE_PAGE_BYTES;
#ifdef MADV_HUGEPAGE
    if (size >= 4 * LARGE_PAGE_BYTES)
        madvise((char *)items + skipped, (size - skipped) & -LARGE_PAGE_BYTES, MADV_HUGEPAGE);
#else
    (void)skipped, (void)size;
#endif
}

void *vector_grow(void *items, size_t *capacity, size_t count, size_t extra, size_t item_size) {
    size_t most = PTRDIFF_MAX / 2 / item_size;
    if (count > most || extra > most - count)
        return items;
    size_t wanted = count + extra > 2 * count ? count + extra : 2 * count;
    if (wanted < 4)
        wanted = 4;
    void *grown = realloc(items, wanted * item_size);
    if (!grown)
        return items;
    *capacity = wanted;
    return grown;
}
