// Decides the state of the files that no manifest names.
#pragma once

#include "doctor/inventory/inventory.h"

// Marks the leftovers of interrupted writes in a directory, which may be NULL.
void suspect_temporary_files(const Node *directory);
// Gives each file its final state, and fills `files` with those to show, by path.
MUST_USE bool verdicts_decide(Inventory *inventory, Nodes *files, Error *error);
