// The `lance` module. Its user data is the connection's Registry.
#pragma once

#include "sqlite/api.h"

extern const sqlite3_module lance_module;
