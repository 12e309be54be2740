// A scan of a view's base table, through a B-tree where one on a column with conditions pays.
#pragma once

#include "memwal/view/base_table.h"
#include "table/rows/table_scan.h"

// As table_scan_open. The schema has the fields of the base table.
MUST_USE bool base_scan_open(BaseTable *base, const Schema *schema, const bool *wanted,
                             ScanRequest request, RowSource **source, Error *error);
