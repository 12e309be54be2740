// Divides the rows of one column of a file into pages, which can then be encoded in any order.
#pragma once

#include "columnar/column.h"
#include "util/limits.h"

#define LARGEST_PAGE_BYTES (8 * MIB)

enum {
    PATH_CAPACITY = LIMIT_SCHEMA_DEPTH + 1
};

// Consecutive rows of a batch.
typedef struct {
    const Batch *batch;
    size_t start;
    size_t count;
} BatchRange;

// The way from a batch to the field of a column: a top-level field, then a child at each step.
typedef struct {
    size_t depth;
    const Field *fields[PATH_CAPACITY];
    size_t positions[PATH_CAPACITY];
} FieldPath;

// Some of the rows in a list of ranges.
typedef struct {
    const BatchRange *range; // where they start
    size_t skipped;          // rows of that range that come before them
    size_t count;
} RowSpan;

// Takes the first rows of a span that is not empty, as far as they lie in one batch.
BatchRange row_span_take(RowSpan *rows);

// A smaller size for the pages of a column with these rows, if threads should share them.
size_t page_share(const FieldPath *path, RowSpan rows);
// Takes the rows of the next page, which ends before the row that would take it over `target`,
// unless that is its first. `bytes` is a bound on the memory and file space that it needs.
RowSpan page_cut(const FieldPath *path, RowSpan *rows, size_t target, size_t *bytes);

// The bytes in a value of a leaf: 1 for BOOL, 0 for STRING, BINARY and NULL.
size_t leaf_width(const Field *leaf);
