// Feature flags: what each bit means, and which versions this build must refuse.
#pragma once

#include "table/manifest.h"

#define FLAG_BIT(bit) ((uint64_t)1 << (bit))

#define FLAG_DELETION_FILES FLAG_BIT(0)
#define FLAG_STABLE_ROW_IDS FLAG_BIT(1)
#define FLAG_COVERED_INDEX_METADATA FLAG_BIT(7)
#define FLAG_FRAG_REUSE_WITH_STABLE_ROW_IDS FLAG_BIT(9)
#define FLAG_FRAGMENT_TREE FLAG_BIT(12)
#define FLAG_INDEPENDENT_COVERING_FIELDS FLAG_BIT(13)
#define FLAG_MANAGED_BLOBS FLAG_BIT(14)
#define FLAG_NON_REUSABLE_FIELD_IDS FLAG_BIT(15)
#define FLAG_INLINE_DELETIONS FLAG_BIT(19)
#define FLAG_DELETION_FILE_PATHS FLAG_BIT(21)

// What Lance 15 opens: bits 0 to 21, except 6, 9, 12 and 20. None of them changes a WAL entry, an
// SSTable or a shard manifest. A commit to the base table has more to check.
#define FLAGS_SUPPORTED ((uint64_t)0x2fedbf)
// The supported bits that must be in both words or in neither.
#define FLAGS_PAIRED (FLAG_BIT(8) | FLAG_BIT(10) | FLAG_MANAGED_BLOBS | FLAG_BIT(16))

// Both are NULL for a bit that has no name.
const char *flag_name(int bit);
const char *flag_description(int bit);

// Appends the likes of "bit 9 (FLAG_FRAG_REUSE_WITH_STABLE_ROW_IDS), bit 40".
void flags_describe(uint64_t bits, Buffer *out);

static inline uint64_t flags_half_set(const Pb__Manifest *message) {
    return (message->reader_flags ^ message->writer_flags) & FLAGS_PAIRED;
}

// The other bits that make Lance take a manifest for corrupt: 13 without 7, 15 for readers or at
// odds with the highest field id, and 21 for readers alone.
uint64_t flags_inconsistent(const Pb__Manifest *message);

// Stable row ids together with a fragment reuse index, going by the content and not by bit 9.
MUST_USE bool flags_find_reuse_with_stable_ids(Manifest *manifest, bool *found, Error *error);

// Refuses unsupported reader bits, half-set pairs and inconsistent bits.
MUST_USE bool flags_check_reader(const Manifest *manifest, Error *error);
// Refuses those too, and unsupported writer bits, and the state above.
MUST_USE bool flags_check_writer(Manifest *manifest, Error *error);
