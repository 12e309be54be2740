// The work of one pass up to its commit: new data files, and deletion files for the rows that they
// replace. None of it shows until the commit.
#pragma once

#include "upkeep/compact/base_scan.h"

// Zeroed, it has not begun.
typedef struct {
    Snapshot *origin; // the version that it was planned on
    PassPlan plan;
    DataFileVersion version;
    Winners winners;
    NewFiles files;
    BaseScan base;
    bool is_done;
} Pass;

// Refuses a table whose keys we cannot compare or whose files we cannot write.
MUST_USE bool pass_check_schema(Pass *pass, Error *error);
// Then does the work of `pass->plan` for `pass->origin`.
MUST_USE bool pass_run(Pass *pass, Crew *crew, uint64_t max_bytes, Error *error);

// After a lost race: whether the new data files are still exactly what a pass on `latest` would
// write, because they depend only on the SSTables and the schema.
bool pass_holds_for(const Pass *pass, const Snapshot *latest, const MemWalIndex *index);
// If so, finds the rows to remove again. This recomputes, and never rebases.
MUST_USE bool pass_run_again(Pass *pass, Crew *crew, Snapshot *latest, Error *error);

void pass_free(Pass *pass);
