// Gives a connection the collations that the columns of our tables are declared with.
#pragma once

#include "sqlite/api.h"

int collations_register(sqlite3 *db);
