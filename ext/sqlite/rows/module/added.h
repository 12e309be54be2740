// The columns that a Lance table has gained since a virtual table was declared, which does not show
// them. They are NULL in the rows that it inserts, and stay as they are in those that it updates.
#pragma once

#include "sqlite/rows/module/table.h"

// Those that a row for the WAL needs, once it has begun. A draft adds them itself.
static inline size_t added_column_count(const RowTable *table) {
    return table->session->draft ? 0
                                 : table->schema->table.field_count - table->columns.field_count;
}

// Puts them into the table's `values` and `kept`, between the declared and the hidden ones.
MUST_USE bool added_columns_fill(LanceTable *table, Error *error);
