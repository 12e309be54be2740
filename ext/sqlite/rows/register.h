// Makes the tables of rows known to a connection.
#pragma once

#include "sqlite/rows/registry.h"

// Returns an SQLite code.
int row_tables_register(Registry *registry);
