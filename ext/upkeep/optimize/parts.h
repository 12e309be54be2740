// What the files of this folder share.
#pragma once

#include "format/roaring.h"
#include "store/crew.h"
#include "table/commit/commit.h"
#include "table/write/fragment_writer.h"
#include "upkeep/optimize/optimize.h"

#define FLAG_TAGGED_REUSE FLAG_BIT(10) // then every move of rows needs a transition

// What becomes of the rows in a segment of an index when they move.
typedef enum {
    ROWS_FOLLOWED,  // it holds stable row ids, so it can cover the new fragments
    ROWS_UNCOVERED, // Lance scans them until the index is extended
    ROWS_PINNED,    // they must not move
} RowFate;

typedef struct {
    size_t place; // in the manifest's index section
    const Pb__Index *index;
    Roaring fragments;
    bool covers_all; // it has no bitmap, so it may cover anything
    RowFate fate;
    bool may_lose_rows; // we can cover them again
    const char *why;    // its rows are pinned; NULL where `uncover` would free them
} Segment;

// It borrows from the snapshot. Zeroed, it is empty.
typedef VECTOR(Segment) Segments;

MUST_USE bool segments_read(Snapshot *snapshot, bool uncover, Segments *segments, Error *error);
// Fragments may be merged only if this appends the same bytes for each of them. It returns a
// segment that pins the fragment, or NULL.
const Segment *segments_classify(const Segments *segments, uint64_t fragment_id, Buffer *class);
void segment_explain(const Segment *pin, PassedOver *passed_over);
// Changes the bitmaps for the fragments that `next` removes and adds, in those groups.
MUST_USE bool segments_apply(const Segments *segments, const RewriteGroup *groups, size_t count,
                             NextVersion *next, Error *error);

// The first part of a plan, which one commit carries out. Zeroed, it has not begun.
typedef struct {
    Snapshot *base; // that it was planned on
    OptimizePlan plan;
    size_t count; // of the plan's fragments that it takes
    VECTOR(RewriteGroup) groups;
    NewFiles files;
    FragmentWriter writer;
    uint64_t rows_dropped;
} Rewriting;

// Writes the new fragments for `merge->plan`, or for as much of it as suits one commit.
MUST_USE bool rewriting_run(Rewriting *rewriting, Crew *crew, uint64_t max_bytes, Error *error);
void rewriting_free(Rewriting *rewriting);

// The whole message of a planned fragment, in the arena, or NULL.
MUST_USE Pb__Fragment *planned_fragment_decode(Manifest *manifest, const PlannedFragment *planned,
                                               Arena *arena, Error *error);
