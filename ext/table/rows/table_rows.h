// The rows of every fragment of a manifest, as one source.
#pragma once

#include "table/rows/fragment_rows.h"

// As the `count` of a chosen range that starts a fragment: all its rows, however many they are.
#define WHOLE_FRAGMENT ((uint64_t)1 << 32)

// As fragment_rows_open, for each fragment in the manifest's order. The manifest and the schema
// must outlive the source.
//
// row_source_choose takes ranges of addresses, each within one fragment, and passes over those of
// a fragment that the manifest does not have.
MUST_USE bool table_rows_open(Manifest *manifest, const Schema *schema, const bool *wanted,
                              RowSource **source, Error *error);
