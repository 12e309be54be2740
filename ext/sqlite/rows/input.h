// The values of a statement, on their way in.
#pragma once

#include "sqlite/rows/table.h"

// The values borrow from SQLite's. False when memory runs out.
MUST_USE bool input_read_value(sqlite3_value *source, Value *value);
MUST_USE bool input_read_row(sqlite3_value **sources, size_t count, Value *row, Error *error);

// Gives the table's writer a row as writer_insert takes it. `row` is room for its values.
MUST_USE bool input_insert(RowTable *table, sqlite3_value **sources, size_t count, Value *row,
                           Error *error);
