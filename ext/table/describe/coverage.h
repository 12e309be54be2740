// How many live rows an index covers.
#pragma once

#include "table/fragments.h"
#include "util/vector.h"

typedef struct {
    uint64_t id;
    Count rows;
} LiveFragment;

// Which group of a compaction made a fragment.
typedef struct {
    uint64_t fragment_id;
    size_t group;
} FragmentOrigin;

// What every index of one manifest is measured against. A zeroed one is not loaded yet.
typedef struct {
    bool loaded;
    bool unknown; // the bitmaps cannot be trusted, or rows moved in a way that we cannot follow
    VECTOR(LiveFragment) fragments;
    VECTOR(const Pb__ReuseGroup *) groups; // oldest first
    VECTOR(FragmentOrigin) origins;        // by fragment id
    Arena memory;
} Coverage;

// `segments` are the entries of one index. `indexed` gets a count for each, and `unindexed` the
// rows that none of them covers.
MUST_USE bool coverage_measure(Coverage *coverage, Manifest *manifest,
                               const Pb__Index *const *segments, size_t count, Count *indexed,
                               Count *unindexed, Error *error);
void coverage_free(Coverage *coverage);

// Finds a fragment that two of an index's segments both claim, which Lance calls corrupt.
MUST_USE bool coverage_find_overlap(const Manifest *manifest, const Pb__Index *const *segments,
                                    size_t count, bool *found, uint32_t *fragment_id, Error *error);

// A copy of the manifest's indices in which the segments of each are together, by name and then by
// version. It lives as long as the manifest.
MUST_USE bool coverage_sort_segments(Manifest *manifest, const Pb__Index ***segments, size_t *count,
                                     Error *error);
// How many of these, from the first on, belong to one index.
size_t coverage_segment_run(const Pb__Index *const *segments, size_t count);
