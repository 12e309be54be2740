// The module that serves as `lance` and as `lance_memtable`. Its user data is the Registry.
#pragma once

#include "sqlite/api.h"

#define MEMTABLE_MODULE "lance_memtable"

extern const sqlite3_module lance_module;
