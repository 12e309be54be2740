// Turns MemWAL on for a table that exists.
#pragma once

#include "store/store.h"
#include "upkeep/create/details.h"

typedef struct {
    const char *key; // names of columns, or NULL to keep the table's key or its lack of one
    ShardingChoice sharding;
    bool no_catalog;  // as for commit_check
    bool show_values; // an error may quote a key
    bool force;       // even where owner_check_unharmed would refuse
} EnableRequest;

// Setting a key is a commit of its own. A second call goes on from there.
MUST_USE bool mem_wal_enable(Store *store, const EnableRequest *request, uint64_t *version,
                             Error *error);
