// Finds the tables under a directory or prefix, depth first and by name, listing no more than it
// must. A table is a directory that is named *.lance or holds `_versions`; so is the root, if it
// holds that. Hidden directories are passed over, and a symbolic link is followed only to a table.
#pragma once

#include "store/store.h"
#include "util/vector.h"

// Zeroed but for `store`, it is before the first table.
typedef struct {
    Store *store;
    bool begun;
    VECTOR(const char *) pending; // keys, as a stack
    Arena memory;
} Discovery;

// `key` is NULL at the end, and otherwise lives as long as the discovery. A directory that cannot
// be listed is given too, since it may be a table; for the root that is an error.
MUST_USE bool discovery_next(Discovery *discovery, const char **key, Error *error);
void discovery_free(Discovery *discovery);
