// How the values of a mini-block page are stored in each of its chunks.
#pragma once

#include "format/data_file/codec.h"
#include "format/data_file/dictionary.h"

typedef enum {
    STORED_FLAT,
    STORED_BITMAP,
    STORED_VARIABLE,
    STORED_PACKED,
} StoredForm;

typedef struct {
    const Page *page;
    Compressor *compressor;
    Dictionary dictionary;
    StoredForm form;
    bool compressed;
    const uint8_t *fixed; // the page's values or the dictionary's indices, unless STORED_VARIABLE
    size_t width;
    Buffer scratch;
} ChunkValues;

// Tries the encodings on a few samples. The caller frees `values` whatever the outcome.
MUST_USE bool chunk_values_choose(ChunkValues *values, const Page *page, Compressor *compressor,
                                  Error *error);
void chunk_values_free(ChunkValues *values);

// The most slots that a chunk may have: a power of two.
size_t chunk_values_most_slots(const ChunkValues *values);
// What some slots add to a chunk before compression, at most.
size_t chunk_values_bound(const ChunkValues *values, size_t first, size_t count);
void chunk_values_append(ChunkValues *values, size_t first, size_t count, Buffer *out);
Pb__Codec *chunk_values_codec(const ChunkValues *values, Codecs *codecs);
