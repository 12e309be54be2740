// Packs and unpacks FastLanes blocks.
#include "format/lance_file/bit_pack.h"

// A block is a sequence of rows of 128 bytes. Each value of a row belongs to a lane of its own, and
// a lane's values are packed into that lane's words. No packed value has bits outside its lane, so
// 64-bit words can carry several narrower lanes at once.
enum {
    ROW_BYTES = 128,
    ROW_WORDS = ROW_BYTES / sizeof(uint64_t)
};

unsigned bit_pack_width(const uint8_t *values, size_t count, size_t width) {
    size_t size = count * width, whole = size - size % ROW_BYTES;
    uint64_t columns[ROW_WORDS] = {0}, seen = 0;
    memcpy(columns, values + whole, size - whole);
    for (size_t at = 0; at < whole; at += ROW_BYTES)
#pragma GCC unroll 16
        for (size_t i = 0; i < ROW_WORDS; i++)
            columns[i] |= load_u64(values + at + 8 * i);
    for (size_t i = 0; i < ROW_WORDS; i++)
        seen |= columns[i];
    for (size_t half = 32; half >= 8 * width; half /= 2)
        seen = (seen | seen >> half) & ((UINT64_C(1) << half) - 1);
    return bit_length(seen);
}

static size_t first_value_of_row(size_t row) {
    static const uint8_t group_order[] = {0, 4, 2, 6, 1, 5, 3, 7};
    return group_order[row / 8] * (size_t)16 + row % 8 * 128;
}

// The lowest `bits` bits of every lane of a word; `bits` is below 64.
static uint64_t lane_mask(size_t lane_bits, size_t bits) {
    uint64_t lowest_bits = UINT64_MAX / (UINT64_MAX >> (64 - lane_bits));
    return lowest_bits * ((UINT64_C(1) << bits) - 1);
}

static void pack_rows(const uint8_t *values, size_t width, unsigned bits, uint64_t *packed) {
    size_t lane_bits = 8 * width;
    for (size_t row = 0; row < lane_bits; row++) {
        const uint8_t *source = values + first_value_of_row(row) * width;
        uint64_t *words = packed + row * bits / lane_bits * ROW_WORDS;
        size_t shift = row * bits % lane_bits, room = lane_bits - shift;
        uint64_t fits = room < bits ? lane_mask(lane_bits, room) : UINT64_MAX;
        for (size_t i = 0; i < ROW_WORDS; i++)
            words[i] |= (load_u64(source + 8 * i) & fits) << shift;
        for (size_t i = 0; room < bits && i < ROW_WORDS; i++)
            words[ROW_WORDS + i] = (load_u64(source + 8 * i) & ~fits) >> room;
    }
}

void bit_pack_block(const uint8_t *values, size_t count, size_t width, unsigned bits, Buffer *out) {
    uint8_t padded[PACK_BLOCK_VALUES * sizeof(uint64_t)];
    if (count < PACK_BLOCK_VALUES) {
        memset(padded, 0, PACK_BLOCK_VALUES * width);
        values = memcpy(padded, values, count * width);
    }
    uint64_t packed[PACK_BLOCK_VALUES];
    memset(packed, 0, packed_block_size(bits));
    pack_rows(values, width, bits, packed);
    buffer_append(out, packed, packed_block_size(bits));
}

static inline void store_word(uint8_t *at, uint64_t word) {
    memcpy(at, &word, sizeof word);
}

// Each loop has a constant count and the same shifts throughout, so that it becomes vector code.
void bit_unpack_block(const uint8_t *restrict packed, size_t width, unsigned bits,
                      uint8_t *restrict values) {
    size_t lane_bits = 8 * width;
    if (!bits) {
        memset(values, 0, PACK_BLOCK_VALUES * width);
        return;
    }
    uint64_t lowest_bits = lane_mask(lane_bits, 1);
    uint64_t field = bits == lane_bits ? UINT64_MAX : (lowest_bits << bits) - lowest_bits;
    for (size_t row = 0, shift = 0; row < lane_bits; row++) {
        uint8_t *out = values + first_value_of_row(row) * width;
        size_t room = lane_bits - shift;
        if (room >= bits) {
            for (size_t i = 0; i < ROW_WORDS; i++)
                store_word(out + 8 * i, load_u64(packed + 8 * i) >> shift & field);
        } else {
            uint64_t low = (lowest_bits << room) - lowest_bits, high = field & ~low;
            for (size_t i = 0; i < ROW_WORDS; i++)
                store_word(out + 8 * i, (load_u64(packed + 8 * i) >> shift & low) |
                                            (load_u64(packed + ROW_BYTES + 8 * i) << room & high));
        }
        packed += room <= bits ? ROW_BYTES : 0;
        shift = room <= bits ? bits - room : shift + bits;
    }
}
