// How the values of a mini-block page are stored in each of its chunks.
#pragma once

#include "format/lance_file/write/codec.h"
#include "format/lance_file/write/page.h"

typedef enum {
    STORED_FLAT,
    STORED_BITMAP,
    STORED_VARIABLE,
    STORED_PACKED,
    STORED_RUNS,
    STORED_SPLIT, // the first byte of each value, then the second; only under a scheme
} StoredForm;

enum {
    CHUNK_ALIGNMENT = 8,
    MOST_VALUE_BUFFERS = 2
};

typedef struct {
    const Page *page;
    Compressor *compressor;
    Dictionary dictionary;
    StoredForm form;
    Scheme scheme;
    const uint8_t *fixed; // the page's values or the dictionary's indices, unless STORED_VARIABLE
    size_t width;
    size_t estimated_size; // of all the page's values
    Buffer scratch;
} ChunkValues;

void chunk_values_free(ChunkValues *values);

// How many slots from `first` hold the same bytes, up to what one run can hold.
size_t chunk_values_run(const ChunkValues *values, size_t first, size_t end);

// The most slots that a chunk may have: a power of two.
size_t chunk_values_most_slots(const ChunkValues *values);
// What some slots add to a chunk before compression, at most.
size_t chunk_values_bound(const ChunkValues *values, size_t first, size_t count);
size_t chunk_values_buffer_count(const ChunkValues *values);
// Appends each buffer with padding after it, and gives their sizes without.
void chunk_values_append(ChunkValues *values, size_t first, size_t count, Buffer *out,
                         size_t sizes[MOST_VALUE_BUFFERS]);
Pb__Codec *chunk_values_codec(const ChunkValues *values, Codecs *codecs);

// Picks the encoding of a page's values. The caller frees `values` whatever the outcome.
MUST_USE bool chunk_values_choose(ChunkValues *values, const Page *page, Compressor *compressor,
                                  Error *error);
