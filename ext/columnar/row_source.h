// Rows in batches, from wherever they lie. A MemTable, a fragment and an SSTable are sources, and
// the merge is one made of others. Each has its own function that opens it, with the columns to
// read and, for a look-up, the keys.
#pragma once

#include "columnar/column.h"
#include "util/vector.h"

// A batch of a source, valid until the source's next call. Its columns are those of the schema that
// the source was opened with, in order; one that was not asked for may be left empty.
typedef struct {
    const Batch *batch;    // NULL after the last one
    const uint8_t *hidden; // a bit for each row, set for one to pass over; NULL if there is none
    const uint8_t *tombstones; // a bit for each row, set for one that deletes its key; or NULL
    uint64_t first_row; // the number of its first row in the source; for a fragment, the address
    const uint64_t *row_numbers; // of each row, likewise; NULL where they count up from first_row
} SourceBatch;

static inline uint64_t source_row_number(const SourceBatch *rows, size_t row) {
    return rows->row_numbers ? rows->row_numbers[row] : rows->first_row + row;
}

// How many of its rows are not hidden.
static inline size_t source_batch_count_shown(const SourceBatch *rows) {
    size_t count = rows->batch->row_count, shown = count, row = 0;
    for (; rows->hidden && row + 64 <= count; row += 64)
        shown -= (size_t)__builtin_popcountll(load_u64(rows->hidden + row / 8));
    for (; rows->hidden && row < count; row++)
        shown -= bitmap_get(rows->hidden, row);
    return shown;
}

typedef struct {
    uint64_t first;
    uint64_t count;
} RowRange;

typedef VECTOR(RowRange) RowRanges;

typedef struct RowSource RowSource;

// A source embeds this as its first member.
struct RowSource {
    bool (*next)(RowSource *source, SourceBatch *rows, Error *error);
    void (*close)(RowSource *source);
    // NULL in a source that cannot go to a row by its place.
    bool (*choose)(RowSource *source, const RowRange *ranges, size_t count, Error *error);
};

MUST_USE static inline bool row_source_next(RowSource *source, SourceBatch *rows, Error *error) {
    return source->next(source, rows, error);
}

// Starts the source over, to give only these rows, counted from 0. The ranges ascend without
// overlap, and are copied; one past the end is an error. What the source has learnt about its files
// stays, so a join keeps one open and chooses again for each key.
MUST_USE static inline bool row_source_choose(RowSource *source, const RowRange *ranges,
                                              size_t count, Error *error) {
    return source->choose(source, ranges, count, error);
}

static inline void row_source_close(RowSource *source) {
    if (source)
        source->close(source);
}
