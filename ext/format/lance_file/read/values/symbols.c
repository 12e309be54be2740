// Expands FSST codes.
#include "format/lance_file/read/values/symbols.h"

enum {
    HEADER_BYTES = 8,
    SYMBOL_BYTES = 8,
    ESCAPE = 255,
    LONG_INPUT = 1024 * 1024 // beyond this it is worth a pass to learn the size of the text
};

bool symbol_table_parse(Bytes stored, Arena *arena, const SymbolTable **table, Error *error) {
    *table = NULL;
    if (stored.size < HEADER_BYTES || memcmp(stored.data + 4, "TSSF", 4) != 0 ||
        stored.size < HEADER_BYTES + (size_t)stored.data[0] * (SYMBOL_BYTES + 1))
        return fail_damaged(error, "the FSST symbol table is not valid");
    if (!(stored.data[3] & 1))
        return true;
    SymbolTable *parsed = ARENA_ARRAY(arena, SymbolTable, 1);
    if (!parsed)
        return fail_no_memory(error);
    size_t count = stored.data[0];
    memcpy(parsed->symbols, stored.data + HEADER_BYTES, count * SYMBOL_BYTES);
    memcpy(parsed->lengths, stored.data + HEADER_BYTES + count * SYMBOL_BYTES, count);
    for (size_t i = 0; i < count; i++)
        if (!parsed->lengths[i] || parsed->lengths[i] > SYMBOL_BYTES)
            return fail_damaged(error, "an FSST symbol has a length of %u", parsed->lengths[i]);
    *table = parsed;
    return true;
}

// Returns the end of the text, or NULL. It writes up to SYMBOL_BYTES past that.
static inline uint8_t *expand(const SymbolTable *table, const uint8_t *at, const uint8_t *end,
                              uint8_t *out) {
    while (at < end) {
        size_t code = *at++, length = table->lengths[code];
        if (__builtin_expect(length != 0, 1)) {
            memcpy(out, &table->symbols[code], SYMBOL_BYTES);
            out += length;
        } else if (code == ESCAPE && at < end) {
            *out++ = *at++;
        } else {
            return NULL;
        }
    }
    return out;
}

static size_t measure(const SymbolTable *table, const uint8_t *codes, const uint64_t *offsets,
                      size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t at = offsets[i]; at < offsets[i + 1]; at += 1 + (size_t)(codes[at] == ESCAPE))
            size += size_max(table->lengths[codes[at]], 1);
    return size;
}

bool symbols_expand(Decoding *decoding, const SymbolTable *table, const uint8_t *codes,
                    const uint64_t *offsets, size_t count, Column *out, Error *error) {
    size_t stored = offsets[count] - offsets[0];
    size_t most =
        stored > LONG_INPUT ? measure(table, codes, offsets, count) : stored * SYMBOL_BYTES;
    if (!decoding_spend(decoding, most, 1, error))
        return false;
    uint64_t *ends = column_extend_offsets(out, count);
    if (!ends || !buffer_reserve(&out->values, most + SYMBOL_BYTES))
        return fail_no_memory(error);
    uint8_t *base = out->values.data, *at = base + out->values.size;
    for (size_t i = 0; i < count; i++) {
        at = expand(table, codes + offsets[i], codes + offsets[i + 1], at);
        if (!at)
            return fail_damaged(error, "a value has an FSST code without a symbol");
        ends[i] = (uint64_t)(at - base);
    }
    decoding->spent -= most - ((size_t)(at - base) - out->values.size);
    out->values.size = (size_t)(at - base);
    return true;
}
