// 32-bit Roaring bitmaps in their portable serialization.
//
// CRoaring 0.2.66, which Debian 12 has, cannot run in someone else's process. Its "safe" reader
// accepts unsorted values and runs that overflow, and prints to stderr on other bad input; a failed
// malloc aborts that reader and crashes the writer. Checking its input first would mend only the
// former, and once the bytes are checked they can be searched where they lie.
#pragma once

#include "util/buffer.h"

enum {
    ROARING_UNINDEXED_GROUPS = 3 // with runs and no more groups than this, no positions are stored
};

// A checked view of borrowed bytes. A zeroed one is the empty set.
typedef struct {
    uint64_t cardinality;
    uint32_t maximum; // 0 when empty

    const uint8_t *start;
    size_t group_count;
    const uint8_t *run_flags; // NULL without runs
    const uint8_t *headers;
    const uint8_t *positions; // NULL when `few_positions` stands in
    uint32_t few_positions[ROARING_UNINDEXED_GROUPS];
} Roaring;

// Checks every byte and allocates nothing.
MUST_USE bool roaring_open(Bytes bytes, Roaring *set, Error *error);
bool roaring_contains(const Roaring *set, uint32_t value);
// The lowest member that is not below `from`. False if there is none.
bool roaring_next(const Roaring *set, uint64_t from, uint32_t *member);

// Appends the set of `values`, which must be strictly ascending. It uses no runs, as Lance does
// not.
void roaring_write(const uint32_t *values, size_t count, Buffer *out);
