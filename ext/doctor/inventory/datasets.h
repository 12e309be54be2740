// Lists a table, and finds main and the branches in it.
#pragma once

#include "doctor/inventory/inventory.h"

// Fills the tree, the tags, the branches, and the first members of each Dataset.
MUST_USE bool datasets_find(Inventory *inventory, Error *error);
// Finds only main, and no tags. Beside MemWAL directories, the tree may have only the names in the
// table's root and in `_versions`, without sizes or times.
MUST_USE bool datasets_find_main(Inventory *inventory, Error *error);
