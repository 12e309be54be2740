// Makes a new table with MemWAL on.
#pragma once

#include "store/store.h"
#include "upkeep/create/details.h"

typedef struct {
    const char *columns; // a column list
    ShardingChoice sharding;
    bool stable_row_ids;
} CreateRequest;

// One commit makes version 1, so there is never a table whose MemWAL is still to come. Nothing is
// written unless the request is sound and the place holds no table.
MUST_USE bool table_create(Store *store, const CreateRequest *request, Error *error);
