// How many live rows an index covers.
#pragma once

#include "table/fragments.h"

// What every index of one manifest is measured against. A zeroed one is not loaded yet.
typedef struct {
    bool loaded;
    bool unknown;     // compaction moved rows in a way that we cannot follow
    Buffer fragments; // their ids and live rows
    Buffer groups;    // const Pb__ReuseGroup *, oldest first
    Buffer origins;   // which group made which fragment, by fragment id
    Arena memory;
} Coverage;

// `segments` are the entries of one index. `indexed` gets a count for each, and `unindexed` the
// rows that none of them covers.
MUST_USE bool coverage_measure(Coverage *coverage, Manifest *manifest,
                               const Pb__Index *const *segments, size_t count, Count *indexed,
                               Count *unindexed, Error *error);
void coverage_free(Coverage *coverage);
