// The checks of one open manifest. Those that read more of it fail if that part is damaged.
#pragma once

#include "doctor/inventory/inventory.h"

// False if the manifest may refer to files in a way that we do not know.
bool flags_are_understood(const Pb__Manifest *message);
MUST_USE bool check_flags(Inventory *inventory, Manifest *manifest, Error *error);

// Leaves `schema` without fields after reporting one that cannot be built.
MUST_USE bool check_schema(Inventory *inventory, Manifest *manifest, bool is_head, Schema *schema,
                           Error *error);

// What Lance's `validate` rejects, or what stops its next commit.
MUST_USE bool check_fragments(Inventory *inventory, Manifest *manifest, const Schema *schema,
                              Error *error);
MUST_USE bool check_row_ids(Inventory *inventory, Manifest *manifest, Error *error);
MUST_USE bool check_indexes(Inventory *inventory, Manifest *manifest, Error *error);
MUST_USE bool check_inline_deletions(Inventory *inventory, const Manifest *manifest,
                                     const Pb__Fragment *fragment, Error *error);
