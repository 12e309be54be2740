// The three sizes of an SSTable's entry, by Lance's own accounting.
#pragma once

#include "columnar/column.h"

typedef struct {
    uint64_t in_memory_bytes;
    uint64_t physical_rows;
    uint64_t primary_key_bytes;
} Measurement;

// Batch boundaries count, so the batches must be those of the WAL: then a Lance writer that
// replays it arrives at the same numbers. The key's members must be top-level columns.
Measurement measure_batches(const Batch *batches, size_t count);
