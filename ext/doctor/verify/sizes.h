// Whether the three sizes in an SSTable's entry can be those of its rows.
//
// The sizes depend on how the rows were cut into batches, which only the WAL shows. While the
// SSTable's entries are still there, the sizes are worked out exactly under both of Lance's rules.
// Afterwards only bounds can be checked.
#pragma once

#include "doctor/verify/context.h"
#include "doctor/verify/entries.h"

typedef struct {
    uint64_t least, most; // that rows add to a size, whatever their batches
    bool is_unbounded;    // there is no `most`
} SizeBounds;

// What is known of some rows apart from their order and batches. A zeroed one is of no rows.
typedef struct {
    uint64_t rows;
    uint64_t fingerprint; // of their values
    SizeBounds all, key;
    bool may_count_more; // Lance may have counted bytes that no row uses, and no file keeps
} RowTally;

// An observer for a FragmentReading.
void row_tally_add(void *tally, const Batch *batch);

// `flushed` stands after the entries of the shard's newer SSTables, and this moves it on. Where it
// cannot, it ends that reader. `schema` is the SSTable's own.
MUST_USE bool verify_sizes(VerifyContext *context, const char *directory, const Pb__Sstable *entry,
                           const Schema *schema, const RowTally *stored, EntryReader *flushed,
                           Error *error);
