// Marks the files that a version or a pending SSTable depends on.
#pragma once

#include "doctor/inventory/inventory.h"

// A version or an SSTable, by what it makes of the files that it refers to.
typedef struct {
    const Node *root;
    bool is_sstable;
    FileState state;
    NeededBy needed_by;
    const Referrer *referrer;
    Pin *pin; // of this version alone; NULL without tags
} Dependent;

MUST_USE bool dependent_add_file(Inventory *inventory, const Dependent *dependent, Node *node,
                                 FileKind kind, NeededBy needed_by, Error *error);
// Adds all that the manifest refers to. Fails if it is damaged.
MUST_USE bool dependent_add_manifest(Inventory *inventory, const Dependent *dependent,
                                     Manifest *manifest, Error *error);
