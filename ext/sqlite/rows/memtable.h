// The lance_memtable module, which appends rows to a table's WAL and shows those that are
// unflushed.
#pragma once

#include "sqlite/rows/table.h"

// Its data is the registry.
extern const sqlite3_module memtable_module;
