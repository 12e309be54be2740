// Reads mini-block pages: a table of chunks, the chunks, a dictionary, and under a list an index of
// the rows that end in each chunk.
#include "format/lance_file/read/pages/page.h"

enum {
    BUFFER_TABLE,
    BUFFER_CHUNKS,
    BUFFER_DICTIONARY,

    ALIGNMENT = 8,
    MOST_PARTS = 2 + LIMIT_VECTOR_DEPTH + 2 // two kinds of level, bitmaps, values and run lengths
};

static bool refuse_table(Error *error) {
    return fail_damaged(error, "the chunks of a page do not add up to its values");
}

static bool read_table(Decoding *decoding, uint64_t slots, StoredPage *page, Error *error) {
    Extent buffer;
    Bytes table;
    if (!page_buffer(page->message, BUFFER_TABLE, &buffer, error) ||
        !range_cache_view_all(&decoding->ranges, page->file, buffer, &table, error))
        return false;
    size_t width = page->mini_block.size_bytes, count = table.size / width;
    if (!count || table.size % width || count > LIMIT_PIECE_BYTES / sizeof(ChunkStart))
        return refuse_table(error);
    if (!VECTOR_RESERVE(&page->starts, count + 1) || !page->starts.items)
        return fail_no_memory(error);
    ChunkStart start = {0};
    for (size_t i = 0; i < count; i++) {
        uint32_t word = width == 2 ? load_u16(table.data + 2 * i) : load_u32(table.data + 4 * i);
        if (start.first_slot > slots || (i + 1 < count && !(word & 15)))
            return refuse_table(error);
        page->starts.items[i] = start;
        start.position += ((uint64_t)(word >> 4) + 1) * ALIGNMENT;
        start.first_row = start.first_slot += (uint64_t)1 << (word & 15);
    }
    page->starts.items[count] = (ChunkStart){start.position, slots, slots};
    page->starts.count = count + 1;
    return true;
}

// For each chunk it has the rows that end there, and the entries after the last of them.
static bool read_row_index(Decoding *decoding, size_t depth, StoredPage *page, Error *error) {
    Extent buffer;
    Bytes index;
    size_t count = page->starts.count - 1, stride = (depth + 1) * sizeof(uint64_t);
    if (!page_buffer(page->message, BUFFER_DICTIONARY + (page->dictionary.field != NULL), &buffer,
                     error) ||
        !range_cache_view_all(&decoding->ranges, page->file, buffer, &index, error))
        return false;
    if (!depth || index.size / stride != count)
        return fail_damaged(error, "a page of lists has no index of its rows");
    uint64_t ended = 0;
    for (size_t i = 0; i < count; i++) {
        ChunkStart *next = &page->starts.items[i + 1];
        uint64_t ends = load_u64(index.data + i * stride);
        if (ends > page->message->rows - ended)
            return refuse_table(error);
        ended += ends;
        next->inside_row = load_u64(index.data + i * stride + sizeof ends) != 0;
        next->first_row = ended + next->inside_row;
        if (next->first_row < next[-1].first_row)
            return refuse_table(error);
    }
    return true;
}

static bool read_dictionary(Decoding *decoding, const Pb__MiniBlockLayout *layout, StoredPage *page,
                            Error *error) {
    Encoding encoding;
    Extent buffer;
    Bytes block;
    return encoding_parse(layout->dictionary, PLACE_BLOCK, page->field, &page->memory, &encoding,
                          error) &&
           column_init(&page->dictionary, page->field, error) &&
           page_buffer(page->message, BUFFER_DICTIONARY, &buffer, error) &&
           range_cache_view_all(&decoding->ranges, page->file, buffer, &block, error) &&
           values_read_dictionary(decoding, &encoding, block, layout->dictionary_size,
                                  &page->dictionary, error);
}

// A chunk begins with its count of entries and the size of each part, and every part is padded.
static bool split_chunk(const StoredPage *page, Bytes stored, Bytes *parts, Error *error) {
    size_t levels =
        (size_t)(page->mini_block.repetition.bits != 0) + (page->mini_block.definition.bits != 0);
    size_t buffers = values_buffer_count(&page->values), width = page->mini_block.size_bytes;
    size_t header = 2, at = header + 2 * levels + width * buffers;
    bool inside = at <= stored.size;
    for (size_t i = 0; inside && i < levels + buffers; i++) {
        bool narrow = i < levels || width == 2;
        size_t size = narrow ? load_u16(stored.data + header) : load_u32(stored.data + header);
        header += narrow ? 2 : 4;
        at += -at % ALIGNMENT;
        inside = bytes_slice(stored, at, size, &parts[i]);
        at += size;
    }
    return inside || fail_damaged(error, "the parts of a chunk lie outside it");
}

static bool read_levels(Decoding *decoding, const Encoding *encoding, Bytes **parts,
                        size_t *entries, Buffer *out, Error *error) {
    buffer_truncate(out, 0);
    if (!encoding->bits)
        return true;
    Bytes block = *(*parts)++;
    if (encoding->scheme) {
        if (!decoding_decompress(decoding, encoding->scheme, block, &decoding->plain, error))
            return false;
        block = buffer_bytes(&decoding->plain);
    }
    Numbers levels;
    if (!numbers_open_block(encoding, block, *entries, &levels, error))
        return false;
    // Older writers let the count of 16 bits wrap where the levels are runs.
    uint64_t total = numbers_run_total(&levels);
    if (total > *entries && (uint16_t)total == *entries)
        levels.count = *entries = total;
    return numbers_decode(&levels, 0, *entries, out, error);
}

static bool decode_chunk(Decoding *decoding, const StoredPage *page, Bytes stored, size_t slots,
                         Chunk *chunk, Error *error) {
    const Encoding *repetition = &page->mini_block.repetition;
    const Encoding *definition = &page->mini_block.definition;
    Bytes parts[MOST_PARTS] = {{0}}, *next = parts;
    if (!split_chunk(page, stored, parts, error))
        return false;
    chunk->entries = repetition->bits || definition->bits ? load_u16(stored.data) : slots;
    if (!read_levels(decoding, repetition, &next, &chunk->entries, &chunk->repetition, error) ||
        !read_levels(decoding, definition, &next, &chunk->entries, &chunk->definition, error))
        return false;
    if (repetition->bits && chunk->repetition.size != chunk->entries * sizeof(uint16_t))
        return fail_damaged(error, "the two kinds of level of a chunk differ in number");
    if (!chunk_count(chunk, &page->layers, error))
        return false;
    if (chunk->slots != slots)
        return fail_damaged(error, "the levels of a chunk do not add up to its values");
    return values_read_chunk(decoding, &page->values, next, slots, &chunk->values, error) &&
           (!page->dictionary.field ||
            values_index(&chunk->values, slots, &page->dictionary, error));
}

static bool read_chunk(Decoding *decoding, StoredPage *page, uint64_t number, uint64_t wanted_row,
                       Chunk *chunk, Error *error) {
    const ChunkStart *start = &page->starts.items[number], *end = start + 1;
    uint64_t slots = end->first_slot - start->first_slot;
    if (slots > LIMIT_CHUNK_VALUES)
        return fail_over_limit(error, "a chunk has %zu values, more than the limit of %zu",
                               (size_t)slots, LIMIT_CHUNK_VALUES);
    // Under a list the last wanted row may go on into the chunk where the next one begins.
    uint64_t last = stored_page_find(page, wanted_row - !page->layers.max_repetition);
    Extent buffer, part = {start->position, end->position - start->position};
    Bytes stored;
    if (!page_buffer(page->message, BUFFER_CHUNKS, &buffer, error) ||
        !range_cache_view(&decoding->ranges, page->file, buffer, part,
                          page->starts.items[last + 1].position, &stored, error) ||
        !decode_chunk(decoding, page, stored, slots, chunk, error))
        return false;
    const uint16_t *repetition = chunk_levels(&chunk->repetition);
    if (chunk->rows != end->first_row - start->first_row ||
        (repetition && start->inside_row == (repetition[0] == page->layers.max_repetition)))
        return fail_damaged(error, "a chunk does not have the rows that its page's index says");
    chunk->first_row = start->first_row;
    chunk->next = number + 1;
    chunk->ends_page = chunk->next == page->starts.count - 1;
    chunk->ends_row = chunk->ends_page || !end->inside_row;
    return true;
}

static bool parse_layout(const Pb__MiniBlockLayout *layout, StoredPage *page, Error *error) {
    Arena *arena = &page->memory;
    page->mini_block.size_bytes = layout->wide_sizes ? 4 : 2;
    if (!check_known(&layout->base, "the option of MiniBlockLayout", error) ||
        !layers_parse(layout->layers, layout->n_layers, page->steps, &page->layers, error) ||
        (layout->repetition &&
         !levels_encoding_parse(layout->repetition, arena, &page->mini_block.repetition, error)) ||
        (layout->definition &&
         !levels_encoding_parse(layout->definition, arena, &page->mini_block.definition, error)) ||
        !encoding_parse(layout->values, PLACE_CHUNK, layout->dictionary ? NULL : page->field, arena,
                        &page->values, error))
        return false;
    return (layout->value_buffers == values_buffer_count(&page->values) &&
            !layout->repetition == !page->layers.max_repetition) ||
           fail_damaged(error, "the chunks of a page do not have the parts of its encoding");
}

bool mini_block_open(Decoding *decoding, const Pb__MiniBlockLayout *layout, StoredPage *page,
                     Error *error) {
    const Pb__Page *message = page->message;
    page->read = read_chunk;
    for (size_t i = 0; i < message->n_buffer_offsets; i++)
        if (i != BUFFER_CHUNKS || message->buffer_sizes[i] <= decoding->ranges.read_ahead)
            range_cache_expect(&decoding->ranges, page->file,
                               (Extent){message->buffer_offsets[i], message->buffer_sizes[i]});
    return parse_layout(layout, page, error) && read_table(decoding, layout->slots, page, error) &&
           (!layout->dictionary || read_dictionary(decoding, layout, page, error)) &&
           (!layout->repetition ||
            read_row_index(decoding, layout->repetition_index_depth, page, error)) &&
           (page->starts.items[page->starts.count - 1].first_row == message->rows ||
            refuse_table(error));
}
