// Makes the maintenance functions known to a connection.
#pragma once

#include "sqlite/rows/registry.h"

// Returns an SQLite code.
int maintenance_register_all(Registry *registry);
