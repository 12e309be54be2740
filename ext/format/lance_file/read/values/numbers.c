// Decodes the encodings that work on bit patterns of one width.
#include "format/lance_file/read/values/numbers.h"

#include "format/lance_file/bit_pack.h"

static bool refuse_short(Error *error) {
    return fail_damaged(error, "a buffer is too short for its values");
}

bool numbers_open_block(const Encoding *encoding, Bytes block, uint64_t count, Numbers *numbers,
                        Error *error) {
    *numbers = (Numbers){encoding, count, block};
    if (encoding->form != FORM_RUNS)
        return true;
    if (block.size < 8 || !bytes_slice(block, 8, load_u64(block.data), &numbers->data))
        return refuse_short(error);
    size_t used = 8 + numbers->data.size;
    numbers->run_lengths = (Bytes){block.data + used, block.size - used};
    return true;
}

uint64_t numbers_run_total(const Numbers *numbers) {
    uint64_t total = 0;
    for (size_t i = 0; i < numbers->run_lengths.size; i++)
        total += numbers->run_lengths.data[i];
    return total;
}

static bool decode_flat(const Numbers *numbers, uint64_t first, size_t count, Buffer *out,
                        Error *error) {
    size_t bits = numbers->encoding->bits, total;
    if (!checked_multiply(numbers->count, bits, &total) || bitmap_size(total) > numbers->data.size)
        return refuse_short(error);
    if (!piece_allocate(out, bitmap_size(count * bits), 1, error))
        return false;
    if (out->size)
        memcpy(out->data, numbers->data.data + first * bits / 8, out->size);
    return true;
}

static bool decode_split(const Numbers *numbers, uint64_t first, size_t count, uint8_t *out,
                         Error *error) {
    size_t width = numbers->encoding->bits / 8;
    if (numbers->data.size != numbers->count * width)
        return refuse_short(error);
    for (size_t byte = 0; byte < width; byte++)
        for (size_t i = 0; i < count; i++)
            out[i * width + byte] = numbers->data.data[byte * numbers->count + first + i];
    return true;
}

static bool decode_self_packed(const Numbers *numbers, uint8_t *out, Error *error) {
    size_t width = numbers->encoding->bits / 8;
    uint64_t bits = 0;
    if (numbers->count > PACK_BLOCK_VALUES || numbers->data.size < width)
        return refuse_short(error);
    memcpy(&bits, numbers->data.data, width);
    if (bits > 8 * width || numbers->data.size != width + packed_block_size((unsigned)bits))
        return fail_damaged(error, "a bit-packed block does not have the size of its width");
    bit_unpack_block(numbers->data.data + width, width, (unsigned)bits, out);
    return true;
}

// The values after the last whole block are plain if exactly their plain size is left.
static bool decode_packed(const Numbers *numbers, uint64_t first, size_t count, uint8_t *out,
                          Error *error) {
    size_t width = numbers->encoding->bits / 8, size = numbers->data.size;
    unsigned bits = numbers->encoding->packed_bits;
    size_t block_size = packed_block_size(bits), whole = numbers->count / PACK_BLOCK_VALUES;
    size_t tail_size = numbers->count % PACK_BLOCK_VALUES * width;
    bool plain_tail = size == whole * block_size + tail_size;
    if (!plain_tail && size != (whole + (tail_size != 0)) * block_size)
        return fail_damaged(error, "bit-packed values do not have the size of their count");
    for (size_t done = 0; done < count; done += PACK_BLOCK_VALUES) {
        size_t block = (first + done) / PACK_BLOCK_VALUES;
        const uint8_t *at = size ? numbers->data.data + block * block_size : NULL;
        if (block == whole && plain_tail && at)
            memcpy(out + done * width, at, tail_size);
        else
            bit_unpack_block(at, width, bits, out + done * width);
    }
    return true;
}

// With a constant width the copy is a store. Short runs are the commonest, so four values are
// written whatever the length.
static ALWAYS_INLINE void fill(uint8_t *restrict out, const uint8_t *value, size_t width,
                               size_t count) {
    uint64_t word;
    memcpy(&word, value, width);
    for (size_t i = 0; i < count; i += 4)
        for (size_t j = 0; j < 4; j++)
            memcpy(out + (i + j) * width, &word, width);
}

// Older writers let the last run go past the count.
static ALWAYS_INLINE bool expand_runs(Numbers *numbers, uint64_t first, size_t count, size_t width,
                                      uint8_t *out) {
    const uint8_t *lengths = numbers->run_lengths.data, *values = numbers->data.data;
    size_t run = numbers->run, runs = numbers->run_lengths.size;
    uint64_t start = numbers->run_start;
    while (start > first)
        start -= lengths[--run];
    for (uint64_t at = first, end = first + count; at < end;) {
        if (run == runs || !lengths[run])
            return false;
        uint64_t run_end = start + lengths[run];
        if (run_end > at) {
            size_t length = size_min(run_end, end) - at;
            fill(out + (at - first) * width, values + run * width, width, length);
            at += length;
        }
        if (run_end <= at) {
            start = run_end;
            run++;
        }
    }
    numbers->run = run;
    numbers->run_start = start;
    return true;
}

static bool decode_runs(Numbers *numbers, uint64_t first, size_t count, uint8_t *out,
                        Error *error) {
    size_t width = numbers->encoding->bits / 8;
    bool ok = numbers->data.size == numbers->run_lengths.size * width &&
              (width == 1   ? expand_runs(numbers, first, count, 1, out)
               : width == 2 ? expand_runs(numbers, first, count, 2, out)
               : width == 4 ? expand_runs(numbers, first, count, 4, out)
                            : expand_runs(numbers, first, count, 8, out));
    return ok || fail_damaged(error, "runs do not add up to the number of their values");
}

bool numbers_decode(Numbers *numbers, uint64_t first, size_t count, Buffer *out, Error *error) {
    Form form = numbers->encoding->form;
    if (form == FORM_FLAT || form == FORM_FIXED_MEMBERS)
        return decode_flat(numbers, first, count, out, error);
    // A block is unpacked whole, and a run may be written a little too long.
    size_t width = numbers->encoding->bits / 8;
    if (!piece_allocate(out, count + PACK_BLOCK_VALUES, width, error))
        return false;
    out->size = count * width;
    if (!count)
        return true;
    switch (form) {
    case FORM_SELF_PACKED:
        return decode_self_packed(numbers, out->data, error);
    case FORM_PACKED:
        return decode_packed(numbers, first, count, out->data, error);
    case FORM_RUNS:
        return decode_runs(numbers, first, count, out->data, error);
    default:
        return decode_split(numbers, first, count, out->data, error);
    }
}
