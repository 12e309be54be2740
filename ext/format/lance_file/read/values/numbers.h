// Values of a fixed width that are flat, bit-packed, in runs or split by byte.
#pragma once

#include "format/lance_file/read/values/encoding.h"

// Stored numbers from which any part can be decoded. It borrows its bytes.
typedef struct {
    const Encoding *encoding;
    uint64_t count;
    Bytes data;
    Bytes run_lengths;
    size_t run; // the run last used, which begins at `run_start`
    uint64_t run_start;
} Numbers;

// From one block, already decompressed.
MUST_USE bool numbers_open_block(const Encoding *encoding, Bytes block, uint64_t count,
                                 Numbers *numbers, Error *error);
// The sum of the lengths of their runs, or 0 for another form.
uint64_t numbers_run_total(const Numbers *numbers);

// Replaces the content of `out` with `count` of them from `first`, a multiple of 1024. Flat and
// split ones may have any width, and flat bits stay a bitmap.
MUST_USE bool numbers_decode(Numbers *numbers, uint64_t first, size_t count, Buffer *out,
                             Error *error);
