// Turns `=` and IN on the whole key into a look-up. SQLite tests each row again, so a look-up may
// find too much, and becomes a scan wherever affinity could make other values equal.
#pragma once

#include "sqlite/rows/lance/table.h"

// A plan's number. Its text is colUsed in hex, and its arguments are the members of the key.
enum {
    PLAN_SCAN,
    PLAN_ONE_KEY,
    PLAN_MANY_KEYS, // plus the member whose argument is a whole IN list
};

int lance_best_index(sqlite3_vtab *vtab, sqlite3_index_info *query);

// The keys of one look-up. A zeroed one is ready.
typedef struct {
    KeyList keys;
    Batch candidate; // one row
} Probe;

void probe_free(Probe *probe);
// Leaves it without keys. The table must have a key.
MUST_USE bool probe_clear(Probe *probe, const LanceTable *table, Error *error);

// Takes the arguments of a plan that is no scan. Sets `*needs_scan` where they cannot be looked up.
MUST_USE bool probe_take_arguments(Probe *probe, const LanceTable *table, int plan,
                                   sqlite3_value **arguments, bool *needs_scan, Error *error);
// Takes the key of a row to be written, converted as the writer will convert it.
MUST_USE bool probe_take_row(Probe *probe, const LanceTable *table, const Value *row, Error *error);
