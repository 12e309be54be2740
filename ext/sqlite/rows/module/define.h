// What xCreate and xConnect make of their arguments.
#pragma once

#include "sqlite/rows/module/table.h"

// For a table that has been through row_table_init. Free it whatever the outcome.
MUST_USE bool lance_table_define(LanceTable *table, bool creating, int count,
                                 const char *const *arguments, Error *error);
