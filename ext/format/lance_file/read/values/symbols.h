// FSST, which replaces each common piece of text, of up to eight bytes, with a code of one byte.
#pragma once

#include "format/lance_file/read/values/decoding.h"

typedef struct {
    uint64_t symbols[256];
    uint8_t lengths[256]; // 0 for a code without a symbol
} SymbolTable;

// `table` is NULL where the page leaves its values as they are.
MUST_USE bool symbol_table_parse(Bytes stored, Arena *arena, const SymbolTable **table,
                                 Error *error);

// Adds the text and the ends of `count` values to a STRING or BINARY, but not their slots. Value
// `i` lies between `offsets[i]` and `offsets[i + 1]` of `codes`.
MUST_USE bool symbols_expand(Decoding *decoding, const SymbolTable *table, const uint8_t *codes,
                             const uint64_t *offsets, size_t count, Column *out, Error *error);
