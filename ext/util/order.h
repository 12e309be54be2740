// A comparison for VECTOR_SORT and bsearch.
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
