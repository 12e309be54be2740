// Whether the program that uses a table would go on working once MemWAL is on.
#pragma once

#include "table/snapshot.h"

// Fails with all that would break. `keyed` is the snapshot's schema with the key that it will have.
MUST_USE bool owner_check_unharmed(Snapshot *snapshot, const Schema *keyed, Error *error);
