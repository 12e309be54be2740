// Sorting and searching by a number.
#pragma once

#include "util/bytes.h"

// For items that are a uint64_t or a size_t, or that begin with one.
static inline int order_by_u64(const void *left, const void *right) {
    uint64_t a = load_u64(left), b = load_u64(right);
    return (a > b) - (a < b);
}

static inline int order_by_u32(const void *left, const void *right) {
    uint32_t a = load_u32(left), b = load_u32(right);
    return (a > b) - (a < b);
}

// How many of such items, which ascend and are `item_size` bytes apart, are below `number`.
static inline size_t count_below_u64(const void *items, size_t count, size_t item_size,
                                     uint64_t number) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (load_u64((const uint8_t *)items + middle * item_size) < number)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
