// Whether columns can be a table's primary key.
#pragma once

#include "table/manifest.h"

// Fails if two live rows of the version have the same key. `keyed` is its schema with that key. A
// large table is read several times, to bound the memory.
MUST_USE bool keys_check_unique(Manifest *manifest, const Schema *keyed, bool show_values,
                                Error *error);
