// The rows of Lance files that pass some conditions. It reads the column of each condition where
// the cheaper ones have left rows, and the wanted columns only where all have.
#pragma once

#include "format/lance_file/read/rows.h"

// As file_rows_open_joined and file_rows_set_deleted. The conditions must outlive the source, may
// only become stricter, and are on wanted columns. Rows that fail are left out or `hidden`.
MUST_USE bool sifted_rows_open(const FileFields *files, size_t file_count, uint64_t row_count,
                               const Schema *schema, const bool *wanted,
                               const Conditions *conditions, const Roaring *deleted,
                               RowSource **source, Error *error);
