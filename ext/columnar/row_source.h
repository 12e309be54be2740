// Rows in batches, from wherever they lie. A MemTable, a fragment and an SSTable are sources, and
// the merge is one made of others. Each has its own function that opens it, with the columns to
// read and, for a look-up, the keys.
#pragma once

#include "columnar/column.h"

// A batch of a source, valid until the source's next call. Its columns are those of the schema that
// the source was opened with, in order; one that was not asked for may be left empty.
typedef struct {
    const Batch *batch;    // NULL after the last one
    const uint8_t *hidden; // a bit for each row, set for one to pass over; NULL if there is none
    uint64_t first_row;    // the number of its first row in the source; for a fragment, the address
} SourceBatch;

typedef struct RowSource RowSource;

// A source embeds this as its first member.
struct RowSource {
    bool (*next)(RowSource *source, SourceBatch *rows, Error *error);
    void (*close)(RowSource *source);
};

MUST_USE static inline bool row_source_next(RowSource *source, SourceBatch *rows, Error *error) {
    return source->next(source, rows, error);
}

static inline void row_source_close(RowSource *source) {
    if (source)
        source->close(source);
}
