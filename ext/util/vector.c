// The growth of typed vectors.
#include "util/vector.h"

#include <stdint.h>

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
