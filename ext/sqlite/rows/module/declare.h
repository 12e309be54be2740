// Tells SQLite a table's columns.
#pragma once

#include "sqlite/rows/module/table.h"

// For xCreate and xConnect. It also makes the table's room for a row.
MUST_USE bool lance_table_declare(LanceTable *table, Error *error);
