// Feature flags: what each bit means, and which versions this build must refuse.
#pragma once

#include "table/manifest.h"

#define FLAG_BIT(bit) ((uint64_t)1 << (bit))

#define FLAG_STABLE_ROW_IDS FLAG_BIT(1)
#define FLAG_FRAG_REUSE_WITH_STABLE_ROW_IDS FLAG_BIT(9)
#define FLAG_FRAGMENT_TREE FLAG_BIT(12)

// Bits 0 to 5, 7, 8 and 10, as in Lance 13, and bit 18, which Lance 15 sets on an indexed table
// with stable row ids. That one binds writers that move base rows or change indices; we do neither.
#define FLAGS_SUPPORTED ((uint64_t)0x405bf)
// The supported bits that must be in both words or in neither.
#define FLAGS_PAIRED (FLAG_BIT(8) | FLAG_BIT(10))

// Both are NULL for a bit that has no name.
const char *flag_name(int bit);
const char *flag_description(int bit);

// Appends the likes of "bit 9 (FLAG_FRAG_REUSE_WITH_STABLE_ROW_IDS), bit 40".
void flags_describe(uint64_t bits, Buffer *out);

static inline uint64_t flags_half_set(const Pb__Manifest *message) {
    return (message->reader_flags ^ message->writer_flags) & FLAGS_PAIRED;
}

// Stable row ids together with a fragment reuse index, going by the content and not by bit 9.
MUST_USE bool flags_find_reuse_with_stable_ids(Manifest *manifest, bool *found, Error *error);

// Refuses unsupported reader bits and half-set pairs.
MUST_USE bool flags_check_reader(const Manifest *manifest, Error *error);
// Refuses those too, and unsupported writer bits, and the state above.
MUST_USE bool flags_check_writer(Manifest *manifest, Error *error);
