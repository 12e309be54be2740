// A cursor over the entries of one column of a file of version 2.1 or 2.2, across its pages.
#pragma once

#include "format/lance_file/read/pages/judge.h"
#include "format/lance_file/read/pages/page.h"
#include "format/lance_file/read/values/conversion.h"

// Set the first four members, and leave the rest zero. Rows are counted as the pages count them,
// so that one under a fixed-size list of structs counts once for each item.
typedef struct {
    const Field *field;
    const FileColumn *column;
    LeafSteps steps;
    Conversion conversion; // with the file
    Judge *judge;          // NULL, or what leaf_append gives the verdicts of, in place of values

    size_t page_number;
    StoredPage page;      // open if it has a message
    Layers blob_layers;   // of a page of blobs whose descriptions hold their levels
    const Layers *layers; // of the open page
    Chunk chunk;
    bool has_chunk;
    size_t entry, slot; // the next ones in the chunk
    const uint16_t *repetition, *definition;
    size_t held;

    bool at_row; // the cursor is known to be where `row` begins
    uint64_t row;
    uint64_t wanted_end;
} Leaf;

void leaf_free(Leaf *leaf);

// Moves to the first of `count` rows that the column is known to have.
MUST_USE bool leaf_seek(Decoding *decoding, Leaf *leaf, uint64_t row, uint64_t count, Error *error);
// Says that `count` whole rows have been taken since then, which makes the next seek cheap.
static inline void leaf_finish(Leaf *leaf, uint64_t count) {
    leaf->row += count;
    leaf->at_row = true;
}

MUST_USE bool leaf_next_chunk(Decoding *decoding, Leaf *leaf, Error *error);

// Makes sure that there is an entry at the cursor.
MUST_USE static inline bool leaf_fill(Decoding *decoding, Leaf *leaf, Error *error) {
    return leaf->entry < leaf->chunk.entries || leaf_next_chunk(decoding, leaf, error);
}

static inline uint16_t leaf_definition(const Leaf *leaf, size_t entry) {
    return leaf->definition ? leaf->definition[entry] : 0;
}

MUST_USE bool leaf_skip(Decoding *decoding, Leaf *leaf, size_t count, Error *error);
// Takes up to `count` entries of this chunk, which all have slots, within `room` as in append.h.
MUST_USE bool leaf_append(Decoding *decoding, Leaf *leaf, size_t count, size_t room, Column *out,
                          size_t *done, Error *error);
