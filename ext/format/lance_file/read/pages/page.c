// What the three layouts of a page share.
#include "format/lance_file/read/pages/page.h"

void stored_page_free(StoredPage *page) {
    arena_free(&page->memory);
    VECTOR_FREE(&page->starts);
    column_free(&page->dictionary);
    buffer_free(&page->level_blocks[0]);
    buffer_free(&page->level_blocks[1]);
    *page = (StoredPage){0};
}

size_t stored_page_memory(const StoredPage *page) {
    return page->starts.capacity * sizeof(ChunkStart) + column_memory(&page->dictionary) +
           page->level_blocks[0].capacity + page->level_blocks[1].capacity;
}

uint64_t stored_page_find(const StoredPage *page, uint64_t row) {
    if (!page->starts.count)
        return row;
    size_t low = 0, high = page->starts.count - 1;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (page->starts.items[middle].first_row <= row)
            low = middle;
        else
            high = middle;
    }
    return low;
}

void chunk_free(Chunk *chunk) {
    buffer_free(&chunk->repetition);
    buffer_free(&chunk->definition);
    values_free(&chunk->values);
}

size_t chunk_memory(const Chunk *chunk) {
    return chunk->repetition.capacity + chunk->definition.capacity + values_memory(&chunk->values);
}

// The inner loop has a constant count, so that it becomes vector code.
static size_t count_above(const uint16_t *levels, size_t count, uint16_t bound) {
    enum {
        GROUP = 64
    };
    size_t above = 0, i = 0;
    for (; levels && i + GROUP <= count; i += GROUP) {
        uint16_t in_group = 0;
        for (size_t j = 0; j < GROUP; j++)
            in_group = (uint16_t)(in_group + (levels[i + j] > bound));
        above += in_group;
    }
    for (; levels && i < count; i++)
        above += levels[i] > bound;
    return above;
}

bool chunk_count(Chunk *chunk, const Layers *layers, Error *error) {
    const uint16_t *repetition = chunk_levels(&chunk->repetition);
    const uint16_t *definition = chunk_levels(&chunk->definition);
    if (count_above(repetition, chunk->entries, layers->max_repetition) ||
        count_above(definition, chunk->entries, layers->max_definition))
        return fail_damaged(error, "a level is higher than the layers of its page allow");
    chunk->slots = chunk->rows = chunk->entries;
    if (!layers->max_repetition || !chunk->entries)
        return true;
    if (!repetition)
        return fail_damaged(error, "a page of lists has no repetition levels");
    chunk->slots -= count_above(definition, chunk->entries, layers->max_with_slot);
    chunk->rows = count_above(repetition, chunk->entries, (uint16_t)(layers->max_repetition - 1));
    return true;
}

bool levels_encoding_parse(const Pb__Codec *codec, Arena *arena, Encoding *encoding, Error *error) {
    return encoding_parse(codec, PLACE_BLOCK, NULL, arena, encoding, error) &&
           (encoding->bits == 16 || refuse_type(NULL, error));
}
