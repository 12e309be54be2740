// One column of a file of version 2.0, where a page is a few buffers in nearly Arrow's layout and
// any slot is reached by arithmetic.
#pragma once

#include "format/lance_file/read/values/conversion.h"
#include "format/lance_file/read/values/symbols.h"

enum {
    MOST_ARRAY_BUFFERS = 2 * LIMIT_VECTOR_DEPTH
};

// Set the first three members, and leave the rest zero.
typedef struct {
    const Field *field;
    const FileColumn *column;
    Conversion conversion; // with the file

    size_t page_number;
    const Pb__Page *page; // NULL unless one is open
    const Pb__ArrayCodec *codec;
    Arena page_memory;
    const SymbolTable *symbols;
    bool has_symbols;
    Column dictionary;
    bool has_dictionary;
    Buffer plain[MOST_ARRAY_BUFFERS]; // the compressed buffers of the page, once they are needed
    bool has_plain[MOST_ARRAY_BUFFERS];
    size_t held;

    // Where each value of a variable size ends, for the slots last asked for.
    VECTOR(uint64_t) offsets;
    Buffer validity;
} ArrayColumn;

void array_free(ArrayColumn *array);

// Opens the page of a slot. `*first` becomes its place in the page, and `*count` is cut to the
// page.
MUST_USE bool array_seek(ArrayColumn *array, uint64_t *first, size_t *count, Error *error);

// Appends slots of the open page, within `room` as in append.h.
MUST_USE bool array_append(Decoding *decoding, ArrayColumn *array, uint64_t first, size_t count,
                           size_t room, Column *out, size_t *done, Error *error);

// For a page of lists, fills `offsets` and `validity`. The offsets count from the page's first
// item.
MUST_USE bool array_read_lists(Decoding *decoding, ArrayColumn *array, uint64_t first, size_t count,
                               Error *error);
// The items of all the pages before each page of lists, in `arena`, and last those of all.
MUST_USE bool array_count_items(const ArrayColumn *array, Arena *arena, uint64_t **first_items,
                                Error *error);
