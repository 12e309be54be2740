// Hands the errors of lance_check down to the vacuum's planner.
#pragma once

#include "doctor/survey.h"
#include "upkeep/vacuum/planner.h"

// Set `store` and zero the rest. The table is checked once, and only if the planner asks.
typedef struct {
    Store *store;
    bool is_checked;
    FaultyShards found; // the caller frees it
} TableFaults;

FaultFinder table_faults_finder(TableFaults *faults);
