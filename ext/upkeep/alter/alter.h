// Adds, drops or renames a column, in one commit that writes no rows.
#pragma once

#include "store/store.h"

typedef struct {
    const char *change; // ADD COLUMN name type, DROP COLUMN name or RENAME COLUMN a TO b
    bool no_catalog;    // as for commit_check
} AlterRequest;

MUST_USE bool table_alter(Store *store, const AlterRequest *request, uint64_t *version,
                          Error *error);
