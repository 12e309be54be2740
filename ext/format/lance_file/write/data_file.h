// Writes Lance data files.
#pragma once

#include "columnar/column.h"
#include "util/rope.h"

// The minor version of format 2. In both, a file has one column for each leaf field, depth first.
typedef enum {
    DATA_FILE_2_1 = 1,
    DATA_FILE_2_2 = 2,
} DataFileVersion;

// One file with the rows of all the batches, in order. `out` may borrow the batches' buffers.
MUST_USE bool data_file_write(const Schema *schema, const Batch *batches, size_t batch_count,
                              DataFileVersion version, Rope *out, Error *error);

// Appends the int32 id of the field behind each column of such a file.
void data_file_column_ids(const Schema *schema, Buffer *ids);
