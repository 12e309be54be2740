// The most that a stored byte can expand to. A larger claim is refused before memory is set aside.
#pragma once

enum {
    LZ4_BEST_RATIO = 255,        // each further length byte adds 255 to a match
    ZSTD_BEST_RATIO = 32 * 1024, // four bytes repeat one byte over a block of 128 KiB
};
