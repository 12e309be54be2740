// A relative uri means what it meant at CREATE, whatever directory a later process works in. Its
// place is kept relative to the database file, so that the two can be moved together.
#pragma once

#include "sqlite/rows/table.h"

bool location_is_relative(const char *uri);
// Sets the place of a table that is being created.
MUST_USE bool location_fix(RowTable *table, Error *error);
MUST_USE bool location_open(RowTable *table, Store **store, Error *error);
