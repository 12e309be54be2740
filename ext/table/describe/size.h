// The space that a version of a table takes.
#pragma once

#include "table/fragments.h"

// Of its data, overlay and index files, as lancedb counts. Where the manifest records no size,
// storage is asked. It is unknown if such a file is gone or out of reach.
MUST_USE bool version_bytes(Manifest *manifest, Count *bytes, Error *error);

// What the pages of each field take in the data files, as Lance's `data_stats` counts: a field's
// children are not included. `bytes` starts zeroed, with one Count for each of `schema->by_id`.
// It opens every data file. The counts of fields in a file that we cannot decode are unknown.
MUST_USE bool field_bytes(Manifest *manifest, const Schema *schema, Count *bytes, Error *error);

// The place of a field's count in that array, or the array's length if it has none.
size_t field_bytes_place(const Schema *schema, int32_t field_id);
