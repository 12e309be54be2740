#pragma once

#include "sqlite/api.h"

// Registers lance_memtable and lance_flush.
int writer_register(sqlite3 *db);
