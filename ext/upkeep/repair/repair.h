// Mends what the doctor finds. A repair adds versions and shard manifests, and moves files aside.
// It decides everything first, so that lance_advice shows the plan that runs.
#pragma once

#include "doctor/problem.h"
#include "table/fragments.h"

typedef struct {
    Code code;            // the doctor's, for the damage
    const char *reason;   // what is wrong, and what the step does about it
    const char *obstacle; // why there is no repair, or NULL
    bool gives_up;        // a commit, a tag or a row, so the user must accept the loss
    Count lost_rows;
    bool is_elsewhere; // only a tag or a branch is affected
} RepairStep;

// Zeroed, it is empty.
typedef struct {
    VECTOR(RepairStep) steps;
    const char *folder; // where a repair has put files, or NULL
    uint64_t version;   // the latest, after a repair
    Arena memory;
} RepairReport;

void repair_report_free(RepairReport *report);

// Only reads. It decodes the rows of a small table, and those of a large one only where something
// is to be given up. Without that, the lost rows are unknown. Unless `suspects_history`, it first
// asks only about the latest version.
MUST_USE bool repair_foresee(Store *store, bool suspects_history, RepairReport *report,
                             Error *error);

typedef struct {
    bool accept_loss;
    bool no_catalog; // as for commit_check
} RepairOptions;

// The report gets the steps that were taken, and the damage that is left. It fails if any of that
// is in the latest version or its shards.
MUST_USE bool repair_run(Store *store, RepairOptions options, RepairReport *report, Error *error);
