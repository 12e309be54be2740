// Reads full-zip pages, where each entry is a control word and a value. A row is found by
// arithmetic, or else in a second buffer of positions. A chunk is any run of whole rows.
#include "format/lance_file/read/pages/page.h"

enum {
    BUFFER_ENTRIES,
    BUFFER_POSITIONS,

    MOST_CHUNK_ROWS = 4096,
    CHUNK_BYTES = 128 * 1024,
    MEMORY_FOR_ENTRY = 2 * (2 * sizeof(uint16_t) + sizeof(uint64_t)) // buffers grow by doubling
};

// Some rows, where they lie, and how far the reader means to go on.
typedef struct {
    size_t rows;
    Extent bytes;
    uint64_t wanted_end;
} Span;

static bool refuse_rows(Error *error) {
    return fail_damaged(error, "the entries of a page do not add up to its rows");
}

static bool span_by_arithmetic(const StoredPage *page, uint64_t row, Span *span, Error *error) {
    size_t stride = page->full_zip.control_bytes + page->full_zip.value_bytes, size;
    if (!checked_multiply(page->message->rows, stride, &size))
        return refuse_rows(error);
    span->wanted_end = (row + span->rows) * stride;
    span->rows = size_min(span->rows, CHUNK_BYTES / size_max(stride, 1) + 1);
    span->bytes = (Extent){row * stride, span->rows * stride};
    return true;
}

static bool span_by_positions(Decoding *decoding, const StoredPage *page, uint64_t row, Span *span,
                              Error *error) {
    Extent buffer;
    Bytes positions;
    if (!page_buffer(page->message, BUFFER_POSITIONS, &buffer, error))
        return false;
    size_t width = buffer.size / (page->message->rows + 1);
    if (width != 1 && width != 2 && width != 4 && width != 8)
        return fail_damaged(error, "a page does not have a position for each of its rows");
    if (!range_cache_view(&decoding->ranges, page->file, buffer,
                          (Extent){row * width, (span->rows + 1) * width}, 0, &positions, error))
        return false;
    uint64_t start = load_unsigned(positions.data, width), end = start;
    span->wanted_end = load_unsigned(positions.data + span->rows * width, width);
    size_t rows = 0;
    do {
        uint64_t next = load_unsigned(positions.data + ++rows * width, width);
        if (next <= end)
            return fail_damaged(error, "the positions of a page's rows do not ascend");
        end = next;
    } while (rows < span->rows && end - start < CHUNK_BYTES);
    span->rows = rows;
    span->bytes = (Extent){start, end - start};
    return true;
}

// Takes one entry from `*at`. Under a null a value of a fixed width still takes its bytes, and one
// of a variable width has no length.
static bool take_entry(const StoredPage *page, const uint8_t **at, const uint8_t *end,
                       Chunk *chunk) {
    size_t control_bytes = page->full_zip.control_bytes, bits = page->full_zip.definition_bits;
    if ((size_t)(end - *at) < control_bytes)
        return false;
    uint64_t control = control_bytes ? load_unsigned(*at, control_bytes) : 0;
    uint16_t definition = (uint16_t)(control & ((1U << bits) - 1));
    *at += control_bytes;
    if (page->layers.max_repetition)
        buffer_append_u16(&chunk->repetition, (uint16_t)size_min(control >> bits, UINT16_MAX));
    if (bits)
        buffer_append_u16(&chunk->definition, definition);
    if (definition > page->layers.max_with_slot)
        return true;
    uint64_t size = page->full_zip.value_bytes;
    size_t length_bytes = definition ? 0 : page->full_zip.length_bytes;
    if ((size_t)(end - *at) < length_bytes)
        return false;
    if (length_bytes)
        size = load_unsigned(*at, length_bytes);
    *at += length_bytes;
    if (size > (size_t)(end - *at))
        return false;
    Values *values = &chunk->values;
    buffer_append(&values->data, *at, size);
    values->data.failed |= !VECTOR_APPEND(&values->offsets, values->data.size);
    *at += size;
    return true;
}

static ValuesKind kind_of(const Encoding *encoding) {
    if (encoding->form == FORM_VARIABLE && !encoding->scheme)
        return VALUES_VARIABLE;
    bool plain = (encoding->form == FORM_FLAT || encoding->form == FORM_FIXED_MEMBERS) &&
                 8 * encoding_value_bytes(encoding) == encoding->items * encoding->bits;
    return plain ? VALUES_FIXED : VALUES_ZIPPED;
}

static bool unzip(const StoredPage *page, Bytes stored, size_t rows, Chunk *chunk, Error *error) {
    Values *values = &chunk->values;
    buffer_truncate(&chunk->repetition, 0);
    buffer_truncate(&chunk->definition, 0);
    buffer_truncate(&values->data, 0);
    values->offsets.count = chunk->entries = 0;
    if (!buffer_reserve(&values->data, stored.size) || !VECTOR_APPEND(&values->offsets, 0))
        return fail_no_memory(error);
    const uint8_t *at = stored.data, *end = at + stored.size;
    while (page->layers.max_repetition ? at < end : chunk->entries < rows) {
        if (!take_entry(page, &at, end, chunk))
            return fail_damaged(error, "a value runs past the end of its row");
        if (++chunk->entries > LIMIT_PIECE_BYTES / MEMORY_FOR_ENTRY)
            return fail_over_limit(error, "the items of a row take more than the limit of %zu GiB",
                                   LIMIT_PIECE_BYTES / GIB);
    }
    values->kind = kind_of(&page->values);
    values->encoding = &page->values;
    values->fixed = (FixedValues){values->data.data, .byte_for_bool = page->values.byte_for_bool};
    return buffer_check(&values->data, error) && buffer_check(&chunk->repetition, error) &&
           buffer_check(&chunk->definition, error) && (at == end || refuse_rows(error));
}

static bool read_chunk(Decoding *decoding, StoredPage *page, uint64_t row, uint64_t wanted_row,
                       Chunk *chunk, Error *error) {
    Span span = {size_min(wanted_row > row ? wanted_row - row : 1, MOST_CHUNK_ROWS)};
    bool has_positions = page->layers.max_repetition || page->full_zip.length_bytes;
    Extent buffer;
    Bytes stored;
    if (!(has_positions ? span_by_positions(decoding, page, row, &span, error)
                        : span_by_arithmetic(page, row, &span, error)) ||
        !page_buffer(page->message, BUFFER_ENTRIES, &buffer, error) ||
        !range_cache_view(&decoding->ranges, page->file, buffer, span.bytes, span.wanted_end,
                          &stored, error) ||
        !unzip(page, stored, span.rows, chunk, error) || !chunk_count(chunk, &page->layers, error))
        return false;
    const uint16_t *repetition = chunk_levels(&chunk->repetition);
    if (chunk->rows != span.rows || (repetition && repetition[0] != page->layers.max_repetition))
        return refuse_rows(error);
    chunk->first_row = row;
    chunk->next = row + span.rows;
    chunk->ends_page = chunk->next == page->message->rows;
    chunk->ends_row = true;
    return true;
}

bool full_zip_open(const Pb__FullZipLayout *layout, StoredPage *page, Error *error) {
    page->read = read_chunk;
    if (!check_known(&layout->base, "the option of FullZipLayout", error) ||
        !layers_parse(layout->layers, layout->n_layers, page->steps, &page->layers, error) ||
        !encoding_parse(layout->values, PLACE_VALUE, page->field, &page->memory, &page->values,
                        error))
        return false;
    if (layout->repetition_bits > 16 || layout->definition_bits > 16 ||
        !layout->repetition_bits != !page->layers.max_repetition)
        return fail_damaged(error, "the control words of a page do not fit its layers");
    size_t bits = layout->repetition_bits + layout->definition_bits;
    page->full_zip.control_bytes = bits > 16 ? 4 : bitmap_size(bits);
    page->full_zip.definition_bits = layout->definition_bits;
    if (encoding_is_variable(&page->values)) {
        page->full_zip.length_bytes = layout->length_bits / 8;
        return layout->length_bits == 32 || layout->length_bits == 64 ||
               refuse_type(page->field, error);
    }
    page->full_zip.value_bytes = encoding_value_bytes(&page->values);
    return (!layout->length_bits && layout->value_bits == 8 * page->full_zip.value_bytes) ||
           refuse_type(page->field, error);
}
