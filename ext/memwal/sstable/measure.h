// The three sizes of an SSTable's entry, by Lance's own accounting.
#pragma once

#include "columnar/column.h"
#include "mem_wal.pb-c.h"

typedef struct {
    uint64_t in_memory_bytes;
    uint64_t physical_rows;
    uint64_t primary_key_bytes;
} Measurement;

// Lance 15 counts n + 1 offsets for n strings or lists, where earlier releases count n.
typedef enum {
    SIZE_RULE_LANCE_13,
    SIZE_RULE_LANCE_15,
} SizeRule;

// Only Lance 15 and later find a MemWAL that has a directory id.
static inline SizeRule size_rule_of(const Pb__MemWalDetails *details) {
    return details->dir_id[0] ? SIZE_RULE_LANCE_15 : SIZE_RULE_LANCE_13;
}

// Batch boundaries count, so the batches must be those of the WAL: then a Lance writer that
// replays it arrives at the same numbers. The key's members must be top-level columns.
Measurement measure_batches(const Batch *batches, size_t count, SizeRule rule);
