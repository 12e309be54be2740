// Lists a table, and finds main and the branches in it.
#pragma once

#include "doctor/inventory/inventory.h"

// Fills the tree, the tags, the branches, and the first members of each Dataset.
MUST_USE bool datasets_find(Inventory *inventory, Error *error);
