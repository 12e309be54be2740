// The keys of one look-up, from the arguments of xFilter.
#pragma once

#include "sqlite/rows/module/plan.h"

// A zeroed one is ready. It must stay in place.
typedef struct {
    KeyList keys;
    Batch choices;   // for each member of the key, the values that it may have
    Batch candidate; // one row
    ColumnAsKey as_key;
} Probe;

void probe_free(Probe *probe);

// For a plan that is no scan. Sets `*needs_scan` where the arguments cannot be looked up.
MUST_USE bool probe_take_arguments(Probe *probe, const LanceTable *table, const Plan *plan,
                                   sqlite3_value **arguments, bool *needs_scan, Error *error);
// After that has asked for a scan: NULL, or a loose list of keys outside which no row can match.
static inline KeyList *probe_alike(Probe *probe) {
    return probe->keys.is_loose ? &probe->keys : NULL;
}
