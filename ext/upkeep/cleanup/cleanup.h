// Removes the old versions of main, and the files that only they need or that nothing names.
//
//     CleanupPlan plan = {0};
//     ok = cleanup_plan(store, options, &plan, error) && cleanup_run(&plan, &done, error);
//     cleanup_plan_free(&plan);
//
// A run may stop at any point, by a failure or a power cut: every version that is still listed can
// be read, and the next run finishes the work. It needs no free space.
#pragma once

#include "census/census.h"
#include "memwal/sstable/receipt.h"

#define CLEANUP_DEFAULT_AGE "7d"

// What the tables under a directory use through base paths, as shallow clones do. Set `directory`
// and zero the rest. It is looked for once, when the first plan has a file to delete.
typedef struct {
    Store *directory;
    bool is_known;
    NameMap names;     // of files and of indexes' directories, wherever they are said to lie
    const char *doubt; // why there may be more, or NULL
    Arena memory;
} Clones;

void clones_free(Clones *clones);

typedef struct {
    uint64_t older_than; // in seconds
    uint64_t keep;       // so many of the newest versions stay; the latest always does
    Clones *clones;      // of the directory in a recursive call, and otherwise NULL
    bool no_catalog;     // as for a commit; a run on an object store needs it
    // Fill `waiting` and `passed_over` even where nothing can go now. Without it, a table with no
    // old version and no old file costs only a listing.
    bool looks_ahead;
} CleanupOptions;

typedef struct {
    uint64_t versions;
    uint64_t files, bytes; // the manifests included
} CleanupTotals;

// Why a version other than the latest stays. Each counts under the first that applies.
typedef enum {
    KEPT_TAGGED,
    KEPT_BRANCH,  // a branch started from it
    KEPT_MEM_WAL, // it shows what the MemWAL's rows mean
    KEPT_NEWEST,
    KEPT_RECENT, // it was the latest during the grace period
    KEPT_COUNT
} KeptBecause;

const char *kept_name(KeptBecause reason);

typedef struct {
    CleanupTotals now;
    CleanupTotals waiting; // what else goes once the grace period is over
    uint64_t kept[KEPT_COUNT];
    const char *passed_over; // why the table is left alone, or NULL

    // The rest is for the run.
    CleanupOptions options;
    Census census;
    uint64_t first_kept; // from this version on, all stay
    Nodes manifests;     // oldest first
    Nodes files;
    ReceiptList receipts; // for SSTables that the old versions prove compacted
    Buffer unfinished;    // the list of files that an earlier run left
} CleanupPlan;

// Only reads. `plan` starts zeroed and stays in place, and the caller frees it whatever the
// outcome.
MUST_USE bool cleanup_plan(Store *store, CleanupOptions options, CleanupPlan *plan, Error *error);
// Makes no request if the plan has nothing to do. `done` is `plan->now`, less what a commit or a
// tag has come to need since.
MUST_USE bool cleanup_run(CleanupPlan *plan, CleanupTotals *done, Error *error);
void cleanup_plan_free(CleanupPlan *plan);
