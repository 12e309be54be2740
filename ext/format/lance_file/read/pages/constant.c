// Reads pages that have one value throughout, or none. Their levels are one block for the whole
// page, which is decoded a chunk at a time.
#include "format/lance_file/read/pages/page.h"

#include "util/message.h"

enum {
    CHUNK_ENTRIES = 4096
};

static bool refuse_value(Error *error) {
    return fail_damaged(error, "the one value of a page does not fit its type");
}

static bool keep_fixed(Decoding *decoding, Bytes value, StoredPage *page, Error *error) {
    size_t bits = field_plain_bits(page->field);
    if (!bits || value.size != bitmap_size(bits))
        return refuse_value(error);
    return append_fixed(decoding, &(FixedValues){value.data}, 0, 1, &page->dictionary, error);
}

// The buffer has a count of parts, their sizes and the parts: the value, or offsets and bytes.
static bool keep_parts(Decoding *decoding, Bytes stored, StoredPage *page, Error *error) {
    bool variable = type_has_offsets(&page->field->type);
    size_t count = variable ? 2 : 1, header = 4 + 4 * count;
    Bytes first, second;
    if (stored.size < header || load_u32(stored.data) != count ||
        !bytes_slice(stored, header, load_u32(stored.data + 4), &first))
        return refuse_value(error);
    if (!variable)
        return keep_fixed(decoding, first, page, error);
    if ((first.size != 8 && first.size != 16) ||
        !bytes_slice(stored, header + first.size, load_u32(stored.data + 8), &second))
        return refuse_value(error);
    uint64_t start = first.size == 8 ? load_u32(first.data) : load_u64(first.data);
    uint64_t end = first.size == 8 ? load_u32(first.data + 4) : load_u64(first.data + 8);
    Bytes value;
    if (!bytes_slice(second, start, end - start, &value))
        return refuse_value(error);
    return column_append_bytes(&page->dictionary, value, error);
}

static bool view_buffer(Decoding *decoding, const StoredPage *page, size_t index, Bytes *view,
                        Error *error) {
    Extent buffer;
    return page_buffer(page->message, index, &buffer, error) &&
           range_cache_view_all(&decoding->ranges, page->file, buffer, view, error);
}

static bool read_value(Decoding *decoding, const Pb__ConstantLayout *layout, StoredPage *page,
                       Error *error) {
    Bytes stored;
    if (!column_init(&page->dictionary, page->field, error))
        return false;
    return layout->has_value ? keep_fixed(decoding, message_bytes(layout->value), page, error)
                             : view_buffer(decoding, page, 0, &stored, error) &&
                                   keep_parts(decoding, stored, page, error);
}

// The repetition levels are of kind 0 and the definition levels of kind 1. They are the last two
// buffers, and an empty one means that there are none.
static bool open_levels(Decoding *decoding, StoredPage *page, size_t kind, const Pb__Codec *codec,
                        uint64_t count, Error *error) {
    Encoding *encoding =
        kind ? &page->constant.definition_encoding : &page->constant.repetition_encoding;
    Buffer *block = &page->level_blocks[kind];
    Bytes stored;
    *encoding = (Encoding){.items = 1, .form = FORM_FLAT, .bits = 16};
    if (!view_buffer(decoding, page, page->message->n_buffer_offsets - 2 + kind, &stored, error) ||
        (codec && !levels_encoding_parse(codec, &page->memory, encoding, error)))
        return false;
    if (!stored.size && !(codec && count))
        return true;
    if (!encoding->scheme)
        buffer_append(block, stored.data, stored.size);
    else if (!decoding_decompress(decoding, encoding->scheme, stored, block, error))
        return false;
    return buffer_check(block, error) &&
           numbers_open_block(encoding, buffer_bytes(block), codec ? count : stored.size / 2,
                              kind ? &page->constant.definition : &page->constant.repetition,
                              error);
}

static bool decode_levels(Numbers *levels, uint64_t first, size_t count, Buffer *out,
                          Error *error) {
    buffer_truncate(out, 0);
    return !levels->encoding || numbers_decode(levels, first, count, out, error);
}

static bool refuse_rows(Error *error) {
    return fail_damaged(error, "the levels of a page do not add up to its rows");
}

// Such a page has no index of its rows, so one is made.
static bool index_rows(Decoding *decoding, StoredPage *page, Error *error) {
    uint64_t entries = page->constant.entries, rows = 0;
    if (entries > LIMIT_PAGE_LEVELS)
        return fail_over_limit(error, "a page has %zu list items, more than the limit of %zu",
                               (size_t)entries, LIMIT_PAGE_LEVELS);
    Chunk chunk = {0};
    bool ok = true;
    for (uint64_t first = 0; ok && first < entries; first += CHUNK_ENTRIES) {
        chunk.entries = size_min(entries - first, CHUNK_ENTRIES);
        ok = decoding_step(decoding, error) &&
             decode_levels(&page->constant.repetition, first, chunk.entries, &chunk.repetition,
                           error) &&
             chunk_count(&chunk, &page->layers, error);
        bool inside_row = ok && load_u16(chunk.repetition.data) != page->layers.max_repetition;
        ChunkStart start = {.first_row = rows, .inside_row = inside_row};
        ok = ok && (VECTOR_APPEND(&page->starts, start) || fail_no_memory(error));
        rows += chunk.rows;
    }
    chunk_free(&chunk);
    return ok &&
           (VECTOR_APPEND(&page->starts, (ChunkStart){.first_row = rows}) ||
            fail_no_memory(error)) &&
           ((rows == page->message->rows && !page->starts.items[0].inside_row) ||
            refuse_rows(error));
}

static bool fill_with_nulls(Buffer *definition, size_t count, Error *error) {
    if (!piece_allocate(definition, count, sizeof(uint16_t), error))
        return false;
    for (size_t i = 0; i < count; i++)
        memcpy(definition->data + i * sizeof(uint16_t), &(uint16_t){1}, sizeof(uint16_t));
    return true;
}

static bool read_chunk(Decoding *decoding, StoredPage *page, uint64_t number, uint64_t wanted_row,
                       Chunk *chunk, Error *error) {
    (void)decoding;
    (void)wanted_row;
    bool lists = page->starts.count != 0;
    uint64_t first = lists ? number * CHUNK_ENTRIES : number - number % CHUNK_ENTRIES;
    chunk->entries = size_min(page->constant.entries - first, CHUNK_ENTRIES);
    chunk->values.kind = page->dictionary.field ? VALUES_CONSTANT : VALUES_NONE;
    chunk->values.dictionary = &page->dictionary;
    chunk->first_row = lists ? page->starts.items[number].first_row : first;
    chunk->next = lists ? number + 1 : first + chunk->entries;
    chunk->ends_page = first + chunk->entries == page->constant.entries;
    chunk->ends_row = !lists || !page->starts.items[number + 1].inside_row;
    return decode_levels(&page->constant.repetition, first, chunk->entries, &chunk->repetition,
                         error) &&
           decode_levels(&page->constant.definition, first, chunk->entries, &chunk->definition,
                         error) &&
           (!page->constant.all_null ||
            fill_with_nulls(&chunk->definition, chunk->entries, error)) &&
           chunk_count(chunk, &page->layers, error);
}

static bool is_empty_struct(const Field *field) {
    return field->type.kind == TYPE_STRUCT && !field->child_count;
}

// With neither a value nor levels, the leaf is null in every row and nothing around it is.
static bool open_all_null(const Pb__ConstantLayout *layout, StoredPage *page, Error *error) {
    size_t leaf = page->steps->count - 1;
    // A struct without members is stored like this, under one layer, though its rows are not null.
    if (is_empty_struct(page->field) && !page->steps->lists[0]) {
        page->layers = (Layers){.step = {NO_STEP}};
        return true;
    }
    if (!layers_parse(layout->layers, layout->n_layers, page->steps, &page->layers, error))
        return false;
    page->constant.all_null = page->layers.max_definition != 0;
    return (!page->layers.max_repetition &&
            (!page->layers.max_definition ||
             (page->layers.max_definition == 1 && page->layers.step[1] == leaf))) ||
           fail_damaged(error, "a page lacks the levels that its layers need");
}

bool constant_open(Decoding *decoding, const Pb__ConstantLayout *layout, StoredPage *page,
                   Error *error) {
    const Pb__Page *message = page->message;
    size_t buffers = message->n_buffer_offsets;
    page->read = read_chunk;
    page->constant.entries = message->rows;
    if (!check_known(&layout->base, "the option of ConstantLayout", error))
        return false;
    if (buffers > 3 || (layout->has_value && buffers % 2))
        return fail_damaged(error, "a page of one value has %zu buffers", buffers);
    if (!buffers && !layout->has_value)
        return open_all_null(layout, page, error);
    for (size_t i = 0; i < buffers; i++)
        range_cache_expect(&decoding->ranges, page->file,
                           (Extent){message->buffer_offsets[i], message->buffer_sizes[i]});
    if (!layers_parse(layout->layers, layout->n_layers, page->steps, &page->layers, error) ||
        ((layout->has_value || buffers % 2) && !read_value(decoding, layout, page, error)))
        return false;
    if (buffers >= 2 &&
        (!open_levels(decoding, page, 0, layout->repetition, layout->repetition_count, error) ||
         !open_levels(decoding, page, 1, layout->definition, layout->definition_count, error)))
        return false;
    const Numbers *repetition = &page->constant.repetition,
                  *definition = &page->constant.definition;
    if (repetition->encoding)
        page->constant.entries = repetition->count;
    if (!repetition->encoding != !page->layers.max_repetition ||
        (definition->encoding && definition->count != page->constant.entries))
        return refuse_rows(error);
    return !repetition->encoding || index_rows(decoding, page, error);
}
