// Sets up a LanceTable from the arguments of CREATE VIRTUAL TABLE, and declares its columns.
#pragma once

#include "sqlite/rows/lance/table.h"

// For xCreate and xConnect. The table starts zeroed, and the caller frees it whatever the outcome.
MUST_USE bool lance_table_define(LanceTable *table, Registry *registry, bool creating, int count,
                                 const char *const *arguments, Error *error);
