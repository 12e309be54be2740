// Builds, extends and drops the indexes of a base table. The only kind that we build is the B-tree.
#pragma once

#include "format/lance_file/write/page_cut.h"
#include "table/snapshot.h"
#include "table/write/new_files.h"
#include "util/vector.h"

// A B-tree to build over all fragments, in the place of the segments that have its name.
//
// A second segment for new rows alone would cost less. But Lance 13 does not hold a segment to its
// own fragments, so the old value of an updated row answers from one segment once another covers
// that row. Its own optimize_indices brings that about wherever it finds several.
typedef struct {
    const char *name;
    const char *column; // with dots before the members of structs
    FieldPath path;
    uint64_t uncovered_rows;
} BtreePlan;

// An index that lacks rows, and that only Lance can extend.
typedef struct {
    const char *name;
    uint64_t uncovered_rows;
} LaggingIndex;

// It borrows from its snapshot. Zeroed, it is empty.
typedef struct {
    VECTOR(BtreePlan) btrees;
    VECTOR(LaggingIndex) lagging;
} IndexPlan;

typedef struct {
    uint64_t max_bytes;
    bool no_catalog;
    // A large index waits until it lacks a share of the rows, so that regular upkeep writes each
    // row a bounded number of times.
    bool may_wait;
} IndexOptions;

// Each B-tree that lacks rows. It reads only the manifest.
MUST_USE bool index_plan(Snapshot *table, bool may_wait, IndexPlan *plan, Error *error);
// A new B-tree, or the one of that name and column if it lacks rows. `name` may be NULL.
MUST_USE bool index_plan_one(Snapshot *table, const char *column, const char *name, IndexPlan *plan,
                             Error *error);
// The B-tree of that name, whether or not it lacks rows.
MUST_USE bool index_plan_again(Snapshot *table, const char *name, IndexPlan *plan, Error *error);
void index_plan_free(IndexPlan *plan);
// Whether index_plan would cover new rows with the index of that name.
MUST_USE bool index_can_extend(Snapshot *table, const char *name, bool *can, Error *error);

typedef struct {
    uint64_t version;        // the new one, or else the latest
    uint64_t segments, rows; // that were built or dropped
} IndexResult;

// Each does its plan in one commit, or none if there is nothing to do.
MUST_USE bool index_extend_all(Store *store, IndexOptions options, IndexResult *result,
                               Error *error);
MUST_USE bool index_create(Store *store, const char *column, const char *name, IndexOptions options,
                           IndexResult *result, Error *error);
MUST_USE bool index_rebuild(Store *store, const char *name, IndexOptions options,
                            IndexResult *result, Error *error);
// Of any kind. It is no error if there is none, and then `segments` is 0.
MUST_USE bool index_drop(Store *store, const char *name, bool no_catalog, IndexResult *result,
                         Error *error);

// ---- Inside this folder

// Refuses the names of Lance's own entries.
MUST_USE bool index_check_name(const char *name, Error *error);
// Writes a B-tree's files, and gives its entry but for the bitmap, or NULL. It adds to `*rows`.
MUST_USE Pb__Index *btree_build(Snapshot *table, const BtreePlan *plan, uint64_t max_bytes,
                                NewFiles *files, Arena *arena, uint64_t *rows, Error *error);
