// Divides the rows of one column of a file into pages, which can then be encoded in any order.
#pragma once

#include "columnar/column.h"
#include "util/limits.h"

#define LARGEST_PAGE_BYTES (8 * MIB)

enum {
    PATH_CAPACITY = LIMIT_SCHEMA_DEPTH + 1
};

// The minor version of format 2. A file has a column for each leaf field, depth first, and in 2.0
// for each list and struct too. Version 2.0 cannot hold a null struct, so one is refused.
typedef enum {
    DATA_FILE_2_0,
    DATA_FILE_2_1,
    DATA_FILE_2_2,
} DataFileVersion;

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

// How many of the first rows have no more distinct values than the dictionary at the end of the
// path can index. It fails rather than give none.
MUST_USE bool rows_within_index(const FieldPath *path, RowSpan rows, bool null_is_item,
                                size_t *count, Error *error);

// The entries in the last three runs of rows without a slot, which one chunk of two slots may span.
typedef struct {
    size_t first, second, last;
    bool has_slot;
} Gaps;

// How many rows a page can take before such runs get too long for a chunk, or else before the end
// of one that it starts with. `gaps` starts zeroed with the page.
size_t rows_before_gap(const FieldPath *path, RowSpan rows, Gaps *gaps);
// A quick look, which may be wrong either way.
bool rows_may_have_gap(const FieldPath *path, RowSpan rows);

// How many rows of a page of so many bytes come before the start or the end of a run of very long
// values among short ones. One of those would keep all out of chunks, and so from being compressed.
size_t rows_before_outlier(const FieldPath *path, RowSpan rows, size_t bytes);

typedef struct {
    size_t all_slots; // the rest is about the sample
    size_t distinct_count, distinct_bytes, repeated_bytes;
    uint64_t number_bits; // those that are set in any value of 8 bytes
} Repeats;

// Guesses how much the first few thousand values of some rows repeat, at next to no cost.
Repeats rows_sample_repeats(const FieldPath *path, RowSpan rows);

// A packed struct is one, and so is a vector.
static inline bool field_is_leaf(const Field *field) {
    return field->storage == STORAGE_PACKED ||
           (field->type.kind != TYPE_LIST && field->type.kind != TYPE_STRUCT);
}

// The bytes in a value of a leaf: 1 for BOOL, and 0 for NULL or where they vary.
size_t leaf_width(const Field *leaf);

// Lance reads a dictionary, and a packed struct of a fixed width, only from mini-blocks.
static inline bool field_needs_chunks(const Field *leaf) {
    return leaf->storage == STORAGE_DICTIONARY ||
           (leaf->storage == STORAGE_PACKED && leaf_width(leaf));
}
