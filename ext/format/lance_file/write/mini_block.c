// The mini-block layout: levels and values in small chunks. A page without values has just levels.
#include "format/lance_file/bit_pack.h"
#include "format/lance_file/write/chunk_values.h"
#include "format/lance_file/write/layout.h"

enum {
    // One row is read by decoding its whole chunk, while compression gains from larger ones.
    TARGET_CHUNK_BYTES = 12 * 1024,
    // Version 2.1 allows 32 KiB. The rest is for the header, padding, and compression or packing
    // that made the values larger.
    LARGEST_CHUNK_BYTES = 30 * 1024,
    MOST_CHUNK_ENTRIES = UINT16_MAX,
    FEWEST_PACKED_LEVELS = 64
};

typedef struct {
    size_t first_slot;
    size_t slot_count;
    size_t first_entry;
    size_t entry_count;
    size_t value_bound;
} Chunk;

typedef enum {
    LEVELS_PLAIN,
    LEVELS_PACKED,
    LEVELS_AS_RUNS,
} LevelForm;

typedef struct {
    const uint8_t *data;
    uint8_t highest; // 0 where the page has none
    LevelForm form;
} Levels;

typedef struct {
    Page *page;
    size_t size_width; // bytes in the size of a chunk or of its values
    Levels levels[2];  // of repetition, and of definition
    ChunkValues values;
    Buffer table;
    Buffer chunks;
    Buffer repetition_index;
} MiniBlock;

// Packed levels end with a raw remainder where that is no larger than one more block. A reader
// tells the two apart by the size, and takes a tie for raw.
static size_t raw_level_count(const Levels *levels, size_t count) {
    size_t remainder = count % PACK_BLOCK_VALUES;
    if (levels->form == LEVELS_PLAIN)
        return count;
    return remainder * sizeof(uint16_t) <= packed_block_size(bit_length(levels->highest))
               ? remainder
               : 0;
}

static size_t level_run(const Levels *levels, size_t first, size_t end) {
    size_t length = 1, most = size_min(end - first, UINT8_MAX);
    while (length < most && levels->data[first + length] == levels->data[first])
        length++;
    return length;
}

static size_t count_level_runs(const Levels *levels, size_t first, size_t count) {
    size_t runs = 0;
    for (size_t end = first + count; first < end; runs++)
        first += level_run(levels, first, end);
    return runs;
}

static size_t levels_size(const Levels *levels, size_t first, size_t count) {
    if (!levels->highest)
        return 0;
    if (levels->form == LEVELS_AS_RUNS)
        return sizeof(uint64_t) + count_level_runs(levels, first, count) * (sizeof(uint16_t) + 1);
    size_t raw = raw_level_count(levels, count);
    size_t blocks = (count - raw + PACK_BLOCK_VALUES - 1) / PACK_BLOCK_VALUES;
    return blocks * packed_block_size(bit_length(levels->highest)) + raw * sizeof(uint16_t);
}

static Levels choose_levels(const PageWriter *writer, const Buffer *data, uint8_t highest) {
    Levels packed = {data->data, highest,
                     data->size > FEWEST_PACKED_LEVELS ? LEVELS_PACKED : LEVELS_PLAIN};
    Levels runs = {data->data, highest, LEVELS_AS_RUNS};
    return writer->compressor.uses_2_2 &&
                   levels_size(&runs, 0, data->size) < levels_size(&packed, 0, data->size) / 4 * 3
               ? runs
               : packed;
}

// The size of the runs' values, those values, and then the lengths.
static void append_level_runs(const Levels *levels, size_t first, size_t count, Buffer *out) {
    size_t end = first + count;
    buffer_append_u64(out, count_level_runs(levels, first, count) * sizeof(uint16_t));
    for (size_t at = first; at < end; at += level_run(levels, at, end))
        buffer_append_u16(out, levels->data[at]);
    for (size_t at = first; at < end; at += level_run(levels, at, end))
        buffer_append_u8(out, (uint8_t)level_run(levels, at, end));
}

static void append_level_blocks(const Levels *levels, size_t start, size_t count, Buffer *out) {
    size_t packed = count - raw_level_count(levels, count);
    for (size_t first = 0; first < count; first += PACK_BLOCK_VALUES) {
        uint16_t wide[PACK_BLOCK_VALUES];
        size_t taken = size_min(count - first, PACK_BLOCK_VALUES);
        for (size_t i = 0; i < taken; i++)
            wide[i] = levels->data[start + first + i];
        if (first < packed)
            bit_pack_block((const uint8_t *)wide, taken, sizeof *wide, bit_length(levels->highest),
                           out);
        else
            buffer_append(out, wide, taken * sizeof *wide);
    }
}

static void append_levels(const Levels *levels, size_t first, size_t count, Buffer *out) {
    (levels->form == LEVELS_AS_RUNS ? append_level_runs : append_level_blocks)(levels, first, count,
                                                                               out);
}

static Pb__Codec *levels_codec(const Levels *levels, Codecs *codecs) {
    if (!levels->highest)
        return NULL;
    if (levels->form == LEVELS_AS_RUNS)
        return codec_runs(codecs, 16);
    return levels->form == LEVELS_PACKED ? codec_packed(codecs, 16, bit_length(levels->highest))
                                         : codec_flat(codecs, 16);
}

void all_null_write(PageWriter *writer, Page *page) {
    Levels levels[] = {choose_levels(writer, &page->repetition, page->max_repetition),
                       choose_levels(writer, &page->definition, page->max_definition)};
    Codecs codecs = {0};
    Pb__ConstantLayout constant = PB__CONSTANT_LAYOUT__INIT;
    for (size_t i = 0; page->layer_count > 1 && i < COUNT_OF(levels); i++) {
        Buffer block = {0};
        if (!writer->compressor.uses_2_2)
            levels[i].form = LEVELS_PLAIN;
        if (levels[i].highest)
            append_levels(&levels[i], 0, page->entry_count, &block);
        page_writer_adopt(writer, &block);
    }
    if (page->layer_count > 1 && writer->compressor.uses_2_2) {
        constant.repetition = levels_codec(&levels[0], &codecs);
        constant.definition = levels_codec(&levels[1], &codecs);
        constant.has_repetition_count = constant.has_definition_count = true;
        constant.repetition_count = page->repetition.size;
        constant.definition_count = page->definition.size;
    }
    constant.layers = page->layers;
    constant.n_layers = page->layer_count;
    Pb__PageLayout layout = PB__PAGE_LAYOUT__INIT;
    layout.constant = &constant;
    codecs_encode(&codecs, &layout.base, &writer->layout);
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
    size_t values = block->values.form == STORED_PACKED
                        ? packed_block_size(8 * (unsigned)block->values.width)
                        : chunk.value_bound;
    size_t levels = levels_size(&block->levels[0], chunk.first_entry, chunk.entry_count) +
                    levels_size(&block->levels[1], chunk.first_entry, chunk.entry_count);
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
    size_t asked = block->values.compressor->asked.chunk_bytes;
    if (asked && block->values.form != STORED_PACKED) // a packed block has one size
        target = size_min(asked, LARGEST_CHUNK_BYTES);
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
    const Levels *levels = block->levels;
    Buffer *out = &block->chunks;
    size_t start = out->size;

    buffer_append_u16(out,
                      levels[0].highest || levels[1].highest ? (uint16_t)chunk.entry_count : 0);
    for (size_t i = 0; i < COUNT_OF(block->levels); i++)
        if (levels[i].highest)
            buffer_append_u16(
                out, (uint16_t)levels_size(&levels[i], chunk.first_entry, chunk.entry_count));
    size_t sizes_at = out->size, buffer_count = chunk_values_buffer_count(&block->values);
    buffer_append_zeros(out, buffer_count * block->size_width);
    buffer_pad(out, CHUNK_ALIGNMENT);
    for (size_t i = 0; i < COUNT_OF(block->levels); i++) {
        if (levels[i].highest)
            append_levels(&levels[i], chunk.first_entry, chunk.entry_count, out);
        buffer_pad(out, CHUNK_ALIGNMENT);
    }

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
    mini_block.repetition = levels_codec(&block->levels[0], &codecs);
    mini_block.definition = levels_codec(&block->levels[1], &codecs);
    mini_block.values = chunk_values_codec(&block->values, &codecs);
    if (block->values.dictionary.count) {
        mini_block.dictionary = page->leaf->type.kind == TYPE_BOOL ? codec_flat(&codecs, 1)
                                                                   : codec_plain(&codecs, page);
        if (block->values.dictionary.scheme)
            mini_block.dictionary =
                codec_compressed(&codecs, block->values.dictionary.scheme, mini_block.dictionary);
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
    codecs_encode(&codecs, &layout.base, &writer->layout);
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
    if (!field_needs_chunks(page->leaf) &&
        (page->width >= NARROW_VALUE_BYTES ||
         (page->longest_value > LARGEST_CHUNK_BYTES && !page->distinct) ||
         page->item_validity.size ||
         (writer->compressor.asked.wants_full_zip && page->leaf->type.kind != TYPE_BOOL) ||
         page->leaf->storage == STORAGE_PACKED))
        return true;
    MiniBlock block = {.page = page,
                       .size_width =
                           writer->version == DATA_FILE_2_2 ? sizeof(uint32_t) : sizeof(uint16_t),
                       .levels = {choose_levels(writer, &page->repetition, page->max_repetition),
                                  choose_levels(writer, &page->definition, page->max_definition)}};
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
