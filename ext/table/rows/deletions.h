// The deleted rows of a fragment, whether they are in a file of either kind or in the manifest.
#pragma once

#include "format/deletion_file.h"
#include "table/fragments.h"

// Empty if nothing is deleted. It fails unless the count is the one that the manifest records. The
// caller frees `deleted`, which starts zeroed, whatever the outcome.
MUST_USE bool fragment_deletions(const Manifest *manifest, const Pb__Fragment *fragment,
                                 DeletionSet *deleted, Error *error);
