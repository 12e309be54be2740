// The values of a statement, on their way in.
#pragma once

#include "sqlite/rows/table.h"

// The values borrow from SQLite's. False when memory runs out.
MUST_USE bool input_read_value(sqlite3_value *source, Value *value);
MUST_USE bool input_read_row(sqlite3_value **sources, size_t count, Value *row, Error *error);

// For the code with which the walk over an IN list ended.
MUST_USE bool input_check_list_end(int code, Error *error);

// Fills and closes a row that writer_open_plain has opened.
MUST_USE bool input_insert_plain(Writer *writer, Column *columns, sqlite3_value **sources,
                                 size_t count, Error *error);
