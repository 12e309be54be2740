// Borrowed byte ranges, unaligned little-endian access, bitmaps and checked arithmetic.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "column buffers go to disk as they are");
_Static_assert(sizeof(size_t) == sizeof(uint64_t), "file offsets are held in size_t");

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define ALWAYS_INLINE inline __attribute__((always_inline))

typedef struct {
    const uint8_t *data; // may be NULL when size is 0
    size_t size;
} Bytes;

static inline Bytes bytes_of_text(const char *text) {
    return (Bytes){(const uint8_t *)text, strlen(text)};
}

// Bytewise, shorter first.
static inline int bytes_compare(Bytes a, Bytes b) {
    size_t shared = a.size < b.size ? a.size : b.size;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline bool bytes_equal(Bytes a, Bytes b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

// False when the range does not lie inside `whole`.
static inline bool bytes_slice(Bytes whole, uint64_t offset, uint64_t size, Bytes *part) {
    if (offset > whole.size || size > whole.size - offset)
        return false;
    *part = (Bytes){offset ? whole.data + offset : whole.data, size};
    return true;
}

static inline uint16_t load_u16(const void *at) {
    uint16_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline uint32_t load_u32(const void *at) {
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline uint64_t load_u64(const void *at) {
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline size_t bitmap_size(size_t bits) {
    return bits / 8 + (bits % 8 != 0);
}

static inline bool bitmap_get(const uint8_t *bitmap, size_t bit) {
    return (bitmap[bit / 8] >> (bit % 8)) & 1;
}

static inline void bitmap_set(uint8_t *bitmap, size_t bit) {
    bitmap[bit / 8] |= (uint8_t)(1U << (bit % 8));
}

static inline size_t size_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t size_max(size_t a, size_t b) {
    return a > b ? a : b;
}

// Both are false on overflow.
#define checked_add(a, b, sum) (!__builtin_add_overflow(a, b, sum))
#define checked_multiply(a, b, product) (!__builtin_mul_overflow(a, b, product))
