// The columns that an UPDATE does not set keep their bytes. A way through SQL would lose some, such
// as those of a NaN.
#pragma once

#include "sqlite/rows/module/table.h"

// Fills the table's `kept`, for the row that `sources` gives and its `values` hold.
MUST_USE bool unset_find_columns(LanceTable *table, sqlite3_value **sources, KeptValues old,
                                 Error *error);
