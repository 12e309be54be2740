// An IVF_FLAT index with one partition: a second copy of the vectors, which Lance searches exactly.
// It needs no training and no graph, and serves whatever kind the base table's index is.
#pragma once

#include "format/lance_file/write/data_file.h"
#include "table/describe/index_details.h"

#define VECTOR_STORAGE_FILE "auxiliary.idx"

typedef struct {
    const Batch *batches;
    size_t batch_count;
    size_t column;         // of float32 vectors
    const uint8_t *hidden; // a bit for each row of all the batches, set to leave it out
    const char *metric;
    DataFileVersion version;
} VectorSource;

// Vectors that have no distance are left out too. If none remains, both ropes stay empty and there
// must be no index. `storage` borrows from the batches.
MUST_USE bool vector_index_write(const VectorSource *source, Rope *index, Rope *storage,
                                 Error *error);
