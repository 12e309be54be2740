// Where a function that changes storage may run.
#pragma once

#include "sqlite/rows/registry.h"

// Only in a bare SELECT outside a transaction, and never with query_only on or a read-only main
// database. SQLITE_DIRECTONLY, which these functions also need, keeps them out of stored objects.
MUST_USE bool function_check_may_write(const Registry *registry, const char *function,
                                       Error *error);
