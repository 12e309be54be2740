// The rows of Lance files as a row source. It reads only the wanted columns, in ranges, and a batch
// is bounded in rows and in bytes. It gives every row unless row_source_choose picks some. Errors
// name the file and the column, and the store's interrupt is checked for each batch.
#pragma once

#include "columnar/condition/condition.h"
#include "columnar/row_source.h"
#include "format/lance_file/read/blob_finder.h"
#include "format/lance_file/read/file.h"
#include "format/roaring.h"

// A file with the fields that it stores: field `field_ids[i]` is in column `columns[i]`.
typedef struct {
    LanceFile *file;
    const int32_t *field_ids;
    const int32_t *columns;
    size_t count;
    BlobFinder blobs;
} FileFields;

// One file, under its own schema (lance_file_schema). `wanted` has a flag for each top-level field,
// or is NULL for all of them. The file must outlive the source.
MUST_USE bool file_rows_open(LanceFile *file, const bool *wanted, RowSource **source, Error *error);

// Files that each hold some columns of the same `row_count` rows, under a table's schema. Fields
// are matched by id, and one that is in no file is null. The schema and the open files must outlive
// the source; the arrays need not.
MUST_USE bool file_rows_open_joined(const FileFields *files, size_t file_count, uint64_t row_count,
                                    const Schema *schema, const bool *wanted, RowSource **source,
                                    Error *error);

// Tells such a source which rows are deleted; the set must outlive it. They are still given, but a
// managed blob in one is null, because Lance's cleanup removes those files.
void file_rows_set_deleted(RowSource *source, const Roaring *deleted);

// For a new source of one column. Its batches then hide the rows that fail, and need not have the
// values. The conditions must outlive it.
MUST_USE bool file_rows_judge(RowSource *source, ColumnConditions own, Error *error);
