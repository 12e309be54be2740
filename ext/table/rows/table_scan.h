// The rows of a manifest that pass some conditions. Where few do, slices of the fragments are
// sifted ahead on several threads, none of which outlives a call.
#pragma once

#include "table/rows/table_rows.h"

typedef struct {
    const Conditions *conditions; // NULL for none; between calls they may become stricter
    // NULL, or the only addresses to read, as row_source_choose of table_rows_open takes them.
    const RowRanges *chosen;
    const uint64_t *start; // NULL, or the address before which all rows of the scan are left out
    bool last_first;       // slices come in the opposite order, each with its rows in theirs
} ScanRequest;

// As table_rows_open, without row_source_choose. Of the request, only the conditions must outlive
// the source, and `wanted` must have their columns.
MUST_USE bool table_scan_open(Manifest *manifest, const Schema *schema, const bool *wanted,
                              ScanRequest request, RowSource **source, Error *error);
