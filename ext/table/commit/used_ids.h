// Keeps a field id from being given out twice.
#pragma once

#include "table/commit/next_version.h"

// The highest field id that a table is known to have used. A column that took such an id would
// show another's values. Start with the id -1.
typedef struct {
    int32_t highest;
    uint64_t searched_to; // the versions up to this one have been read
} UsedIds;

// Counts the version's schema, its data files, and the record that used_ids_record left.
MUST_USE bool used_ids_add_version(UsedIds *used, Snapshot *base, Error *error);
// Lance leaves no record when it drops a column, and its restore takes ours back.
MUST_USE bool used_ids_add_history(UsedIds *used, Store *store, Error *error);
MUST_USE bool used_ids_record(const UsedIds *used, NextVersion *next, Error *error);
