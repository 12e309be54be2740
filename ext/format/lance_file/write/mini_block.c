// The mini-block layout: levels and values in small chunks.
#include "format/lance_file/bit_pack.h"
#include "format/lance_file/write/chunk_values.h"
#include "format/lance_file/write/layout.h"
#include "util/message.h"

enum {
    // One row is read by decoding its whole chunk, while compression gains from larger ones.
    TARGET_CHUNK_BYTES = 12 * 1024,
    // Version 2.1 allows 32 KiB. The rest is for the header, padding, and compression or packing
    // that made the values larger.
    LARGEST_CHUNK_BYTES = 30 * 1024,
    MOST_CHUNK_ENTRIES = INT16_MAX,
    FEWEST_PACKED_LEVELS = 64
};

typedef struct {
    size_t first_slot;
    size_t slot_count;
    size_t first_entry;
    size_t entry_count;
    size_t value_bound;
} Chunk;

typedef struct {
    Page *page;
    size_t size_width; // bytes in the size of a chunk or of its values
    bool packed_levels;
    ChunkValues values;
    Buffer table;
    Buffer chunks;
    Buffer repetition_index;
} MiniBlock;

// Packed levels end with a raw remainder where that is no larger than one more block. A reader
// tells the two apart by the size, and takes a tie for raw.
static size_t raw_level_count(const MiniBlock *block, size_t count, uint8_t highest) {
    size_t remainder = count % PACK_BLOCK_VALUES;
    if (!block->packed_levels)
        return count;
    return remainder * sizeof(uint16_t) <= packed_block_size(bit_length(highest)) ? remainder : 0;
}

static size_t levels_size(const MiniBlock *block, size_t count, uint8_t highest) {
    if (!highest)
        return 0;
    size_t raw = raw_level_count(block, count, highest);
    size_t blocks = (count - raw + PACK_BLOCK_VALUES - 1) / PACK_BLOCK_VALUES;
    return blocks * packed_block_size(bit_length(highest)) + raw * sizeof(uint16_t);
}

static void append_levels(MiniBlock *block, const uint8_t *levels, size_t count, uint8_t highest) {
    size_t packed = count - raw_level_count(block, count, highest);
    for (size_t first = 0; first < count; first += PACK_BLOCK_VALUES) {
        uint16_t wide[PACK_BLOCK_VALUES];
        size_t taken = size_min(count - first, PACK_BLOCK_VALUES);
        for (size_t i = 0; i < taken; i++)
            wide[i] = levels[first + i];
        if (first < packed)
            bit_pack_block((const uint8_t *)wide, taken, sizeof *wide, bit_length(highest),
                           &block->chunks);
        else
            buffer_append(&block->chunks, wide, taken * sizeof *wide);
    }
    buffer_pad(&block->chunks, CHUNK_ALIGNMENT);
}

static Pb__Codec *levels_codec(const MiniBlock *block, uint8_t highest, Codecs *codecs) {
    if (!highest)
        return NULL;
    return block->packed_levels ? codec_packed(codecs, 16, bit_length(highest))
                                : codec_flat(codecs, 16);
}

// A chunk ends with the entry of its last slot, except that the last chunk takes all that remain.
static Chunk grown(const MiniBlock *block, Chunk chunk, size_t slot_count) {
    const Page *page = block->page;
    size_t next_slot = chunk.first_slot + chunk.slot_count;
    size_t added = size_min(slot_count - chunk.slot_count, page->slot_count - next_slot);
    chunk.value_bound += chunk_values_bound(&block->values, next_slot, added);
    chunk.slot_count += added;
    if (next_slot + added == page->slot_count)
        chunk.entry_count = page->entry_count - chunk.first_entry;
    else if (page->entry_count == page->slot_count)
        chunk.entry_count += added;
    else
        while (added)
            added -= page_entry_has_slot(page, chunk.first_entry + chunk.entry_count++);
    return chunk;
}

static bool is_within(const MiniBlock *block, Chunk chunk, size_t bytes) {
    const Page *page = block->page;
    size_t values = block->values.form == STORED_PACKED
                        ? packed_block_size(8 * (unsigned)block->values.width)
                        : chunk.value_bound;
    size_t levels = levels_size(block, chunk.entry_count, page->max_repetition) +
                    levels_size(block, chunk.entry_count, page->max_definition);
    return chunk.entry_count <= MOST_CHUNK_ENTRIES && values + levels <= bytes;
}

static bool is_last(const MiniBlock *block, Chunk chunk) {
    return chunk.first_slot + chunk.slot_count == block->page->slot_count;
}

// Every chunk but the last has a power of two of slots, from 2. False if even the smallest is too
// large.
static bool next_chunk(const MiniBlock *block, Chunk *chunk) {
    Chunk empty = {.first_slot = chunk->first_slot + chunk->slot_count,
                   .first_entry = chunk->first_entry + chunk->entry_count};
    *chunk = grown(block, empty, 2);
    if (!is_within(block, *chunk, LARGEST_CHUNK_BYTES))
        return false;
    size_t target = block->values.scheme ? LARGEST_CHUNK_BYTES : TARGET_CHUNK_BYTES;
    while (!is_last(block, *chunk) && chunk->slot_count < chunk_values_most_slots(&block->values)) {
        Chunk doubled = grown(block, *chunk, 2 * chunk->slot_count);
        if (!is_within(block, doubled, target))
            break;
        *chunk = doubled;
    }
    return true;
}

// How many rows end in the chunk, and how many entries follow the last of them.
static void index_rows(MiniBlock *block, Chunk chunk) {
    const Page *page = block->page;
    size_t end = chunk.first_entry + chunk.entry_count, rows = 0, last_end = chunk.first_entry;
    for (size_t entry = chunk.first_entry + 1; entry <= end; entry++)
        if (entry == page->entry_count || page_entry_starts_row(page, entry)) {
            rows++;
            last_end = entry;
        }
    buffer_append_u64(&block->repetition_index, rows);
    buffer_append_u64(&block->repetition_index, end - last_end);
}

static void append_chunk(MiniBlock *block, Chunk chunk) {
    const Page *page = block->page;
    const uint8_t highest[] = {page->max_repetition, page->max_definition};
    const uint8_t *levels[] = {page->repetition.data, page->definition.data};
    Buffer *out = &block->chunks;
    size_t start = out->size;

    buffer_append_u16(out, highest[0] || highest[1] ? (uint16_t)chunk.entry_count : 0);
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (highest[i])
            buffer_append_u16(out, (uint16_t)levels_size(block, chunk.entry_count, highest[i]));
    size_t sizes_at = out->size, buffer_count = chunk_values_buffer_count(&block->values);
    buffer_append_zeros(out, buffer_count * block->size_width);
    buffer_pad(out, CHUNK_ALIGNMENT);
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (highest[i])
            append_levels(block, levels[i] + chunk.first_entry, chunk.entry_count, highest[i]);

    size_t sizes[MOST_VALUE_BUFFERS];
    chunk_values_append(&block->values, chunk.first_slot, chunk.slot_count, out, sizes);
    for (size_t i = 0; !out->failed && i < buffer_count; i++)
        memcpy(out->data + sizes_at + i * block->size_width, &sizes[i], block->size_width);

    size_t log_slots = is_last(block, chunk) ? 0 : bit_length(chunk.slot_count) - 1;
    size_t table_entry = ((out->size - start) / CHUNK_ALIGNMENT - 1) << 4 | log_slots;
    buffer_append(&block->table, &table_entry, block->size_width);
    if (page->max_repetition)
        index_rows(block, chunk);
}

static bool append_chunks(MiniBlock *block) {
    for (Chunk chunk = {0}; !is_last(block, chunk);) {
        if (!next_chunk(block, &chunk))
            return false;
        append_chunk(block, chunk);
    }
    return true;
}

static void describe(PageWriter *writer, const MiniBlock *block) {
    Page *page = block->page;
    Codecs codecs = {0};
    Pb__MiniBlockLayout mini_block = PB__MINI_BLOCK_LAYOUT__INIT;
    mini_block.repetition = levels_codec(block, page->max_repetition, &codecs);
    mini_block.definition = levels_codec(block, page->max_definition, &codecs);
    mini_block.values = chunk_values_codec(&block->values, &codecs);
    if (block->values.dictionary.count) {
        mini_block.dictionary = codec_plain(&codecs, page);
        mini_block.has_dictionary_size = true;
        mini_block.dictionary_size = block->values.dictionary.count;
    }
    mini_block.layers = page->layers;
    mini_block.n_layers = page->layer_count;
    mini_block.has_value_buffers = mini_block.has_slots = true;
    mini_block.value_buffers = chunk_values_buffer_count(&block->values);
    mini_block.slots = page->slot_count;
    mini_block.has_repetition_index_depth = page->max_repetition > 0;
    mini_block.repetition_index_depth = 1;
    mini_block.has_wide_sizes = mini_block.wide_sizes = writer->version == DATA_FILE_2_2;
    Pb__PageLayout layout = PB__PAGE_LAYOUT__INIT;
    layout.mini_block = &mini_block;
    message_encode(&layout.base, &writer->layout);
}

static void hand_over(PageWriter *writer, MiniBlock *block) {
    page_writer_adopt(writer, &block->table);
    page_writer_adopt(writer, &block->chunks);
    if (block->values.dictionary.count)
        page_writer_adopt(writer, &block->values.dictionary.block);
    if (block->page->max_repetition)
        page_writer_adopt(writer, &block->repetition_index);
    describe(writer, block);
}

bool mini_block_write(PageWriter *writer, Page *page, bool *written, Error *error) {
    *written = false;
    if (page->width >= NARROW_VALUE_BYTES || page->longest_value > LARGEST_CHUNK_BYTES ||
        page->item_validity.size)
        return true;
    MiniBlock block = {.page = page,
                       .size_width =
                           writer->version == DATA_FILE_2_2 ? sizeof(uint32_t) : sizeof(uint16_t),
                       .packed_levels = page->entry_count > FEWEST_PACKED_LEVELS};
    bool ok = chunk_values_choose(&block.values, page, &writer->compressor, error);
    if (ok)
        buffer_reserve(&block.chunks, block.values.estimated_size / 8 * 9);
    *written = ok && append_chunks(&block);
    if (*written)
        hand_over(writer, &block);
    chunk_values_free(&block.values);
    buffer_free(&block.table);
    buffer_free(&block.chunks);
    buffer_free(&block.repetition_index);
    return ok;
}
