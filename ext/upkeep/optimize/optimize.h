// Merges the small fragments of a base table and drops deleted rows, in passes of one Rewrite each.
//
//     plan       which fragments are worth merging, from the manifest alone
//     indexes    which of them may move, and what that does to each index
//     rewriting  their live rows as new fragments, with the ids and versions that they had
#pragma once

#include "table/fragments.h"
#include "table/snapshot.h"

typedef struct {
    uint64_t target_rows; // of a fragment; 0 for the table's own setting, or else Lance's default
    uint64_t max_bytes;   // of memory, roughly
    bool uncover;         // also move rows out of an index that we cannot write
    bool purge;           // drop every deleted row, however few a fragment has
    bool no_catalog;      // as for commit_check
} OptimizeOptions;

// Fragments that are worth merging and have to stay.
typedef struct {
    uint64_t fragments;
    bool yields_to_uncover; // with that option, the first of them would be merged
    char reason[400];       // for that one, as a clause without a capital or a full stop
} PassedOver;

typedef struct {
    uint64_t id;
    FragmentPosition position;
    uint64_t rows, bytes; // the live ones, and their share of its files
    uint64_t deleted_rows, deleted_bytes;
    size_t group;     // the members of one become fragments together
    bool is_wasteful; // it is worth rewriting even alone
} PlannedFragment;

// Zeroed, it has nothing to do.
typedef struct {
    VECTOR(PlannedFragment) fragments; // to merge, by group and then by id
    uint64_t rows, bytes;              // that would be written again
    uint64_t rows_dropped, bytes_dropped;
    uint64_t target_rows;
    PassedOver passed_over;
} OptimizePlan;

// It reads nothing but the manifest. The caller frees `plan` whatever the outcome.
MUST_USE bool optimize_plan(Snapshot *snapshot, const OptimizeOptions *options, OptimizePlan *plan,
                            Error *error);
void optimize_plan_free(OptimizePlan *plan);

typedef struct {
    uint64_t version; // of the last pass, or the latest if there was nothing to do
    uint64_t fragments_removed, fragments_added, rows_dropped;
    PassedOver passed_over;
    bool btrees_lag; // index_extend_all has work, which is to follow
} OptimizeResult;

// Carries out that plan. Rows that it moves out of a B-tree are uncovered until that is extended.
// After a failure, `result` tells of the passes that stand.
MUST_USE bool optimize(Store *store, const OptimizeOptions *options, OptimizeResult *result,
                       Error *error);
