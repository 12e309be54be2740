// Bit-packing in the FastLanes layout, whose blocks of 1024 values unpack with vector instructions.
#pragma once

#include "util/buffer.h"

enum {
    PACK_BLOCK_VALUES = 1024
};

static inline unsigned bit_length(uint64_t value) {
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

static inline size_t packed_block_size(unsigned bits) {
    return (size_t)bits * PACK_BLOCK_VALUES / 8;
}

// The bits that the largest value needs. `width` is 1, 2, 4 or 8 bytes.
unsigned bit_pack_width(const uint8_t *values, size_t count, size_t width);

// Appends one whole block, made of up to PACK_BLOCK_VALUES values and then zeros.
void bit_pack_block(const uint8_t *values, size_t count, size_t width, unsigned bits, Buffer *out);

// Writes all the values of one block. `bits` may be anything from 0 to those of a whole value.
void bit_unpack_block(const uint8_t *restrict packed, size_t width, unsigned bits,
                      uint8_t *restrict values);
