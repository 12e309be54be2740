// An open page of version 2.1 or 2.2. Whatever its layout, it is read in chunks of a bounded size.
#pragma once

#include "format/lance_file/read/pages/layers.h"
#include "format/lance_file/read/values/numbers.h"
#include "format/lance_file/read/values/values.h"

// Some entries of a page: one for each value slot, and one for each null or empty list.
typedef struct {
    size_t entries;
    size_t slots;
    Buffer repetition; // a uint16 for each entry, or empty where all would be 0
    Buffer definition;
    Values values;

    uint64_t first_row; // in the page, of the rows that begin in this chunk
    uint64_t rows;
    bool ends_row; // no row is known to go on in the next chunk
    bool ends_page;
    uint64_t next; // the number of the next chunk
} Chunk;

// The levels, or NULL. A Buffer is aligned for any type.
static inline const uint16_t *chunk_levels(const Buffer *levels) {
    return levels->size ? (const uint16_t *)(const void *)levels->data : NULL;
}

typedef struct {
    uint64_t position; // in the buffer of chunks
    uint64_t first_slot;
    uint64_t first_row; // the rows that begin before it
    bool inside_row;
} ChunkStart;

typedef struct StoredPage StoredPage;

struct StoredPage {
    // Set before the page is opened.
    const LanceFile *file;
    const Pb__Page *message;
    const Field *field; // of the stored values
    const LeafSteps *steps;
    Arena memory;

    // Reads a chunk by its number. The reader means to go on up to `wanted_row`.
    bool (*read)(Decoding *decoding, StoredPage *page, uint64_t number, uint64_t wanted_row,
                 Chunk *chunk, Error *error);
    VECTOR(ChunkStart)
    starts; // and last the end; without any, a chunk is numbered by its first row
    Layers layers;
    Encoding values;
    Column dictionary; // its field is NULL without one
    union {
        struct {
            Encoding repetition, definition; // without `bits` where the levels are not stored
            size_t size_bytes;
        } mini_block;
        struct {
            size_t definition_bits, control_bytes, length_bytes, value_bytes;
        } full_zip;
        struct {
            Encoding repetition_encoding, definition_encoding;
            Numbers repetition, definition; // without an encoding where they are not stored
            uint64_t entries;
            bool all_null;
        } constant;
    };
    Buffer level_blocks[2]; // of a constant page
};

// Leaves it zeroed.
void stored_page_free(StoredPage *page);
size_t stored_page_memory(const StoredPage *page);
// The number of the chunk in which a row begins.
uint64_t stored_page_find(const StoredPage *page, uint64_t row);

void chunk_free(Chunk *chunk);
size_t chunk_memory(const Chunk *chunk);
// Checks the levels against the page's layers, and counts the chunk's slots and rows.
MUST_USE bool chunk_count(Chunk *chunk, const Layers *layers, Error *error);

MUST_USE bool levels_encoding_parse(const Pb__Codec *codec, Arena *arena, Encoding *encoding,
                                    Error *error);

// Opens a page of each layout. On failure the page is only fit to be freed.

// Chunks of a few KiB that are decoded whole, for narrow values.
MUST_USE bool mini_block_open(Decoding *decoding, const Pb__MiniBlockLayout *layout,
                              StoredPage *page, Error *error);

// Each value after its levels.
MUST_USE bool full_zip_open(const Pb__FullZipLayout *layout, StoredPage *page, Error *error);

// One value throughout, or none.
MUST_USE bool constant_open(Decoding *decoding, const Pb__ConstantLayout *layout, StoredPage *page,
                            Error *error);
