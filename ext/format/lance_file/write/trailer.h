// Joins encoded pages into a file, and writes the metadata that follows them.
#pragma once

#include "format/lance_file/write/layout.h"

typedef struct {
    size_t column;
    RowSpan rows;
    uint64_t first_row;
    uint64_t length; // its rows, or in version 2.0 its slots
    size_t bytes;    // an estimate
    Rope content;    // the writer's `out`, from whose start its buffers are counted
    PageWriter writer;
} FilePage;

// Takes the content of the pages, which are in the order of their columns and then their rows.
// A failed allocation is left in `out`.
void trailer_join(const DataFileContent *content, FilePage *pages, size_t page_count,
                  size_t column_count, uint64_t row_count, Rope *out);
