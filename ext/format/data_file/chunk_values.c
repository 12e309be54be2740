#include "format/data_file/chunk_values.h"

#include "format/data_file/bit_pack.h"

enum {
    MOST_SLOTS = 4096,
    SAMPLES = 3,
    SAMPLE_BYTES = 8 * 1024,
    SMALLEST_COMPRESSED_PAGE = 4 * 1024
};

void chunk_values_free(ChunkValues *values) {
    dictionary_free(&values->dictionary);
    buffer_free(&values->scratch);
}

size_t chunk_values_most_slots(const ChunkValues *values) {
    return values->form == STORED_PACKED ? PACK_BLOCK_VALUES : MOST_SLOTS;
}

size_t chunk_values_bound(const ChunkValues *values, size_t first, size_t count) {
    if (values->form == STORED_BITMAP)
        return bitmap_size(count);
    if (values->form != STORED_VARIABLE)
        return count * values->width;
    size_t size = count * page_offset_width(values->page);
    for (size_t slot = first; slot < first + count; slot++)
        size += page_value(values->page, slot).size;
    return size;
}

static void append_bitmap(const uint8_t *bools, size_t count, Buffer *out) {
    uint8_t *bitmap = buffer_extend_zeroed(out, bitmap_size(count));
    for (size_t i = 0; bitmap && i < count; i++)
        bitmap[i / 8] |= (uint8_t)(bools[i] << i % 8);
}

// Offsets count from the start of the buffer, whose size is a multiple of their width.
static void append_variable(const ChunkValues *values, size_t first, size_t count, Buffer *out) {
    size_t width = page_offset_width(values->page);
    size_t size = (chunk_values_bound(values, first, count) + 2 * width - 1) / width * width;
    uint8_t *start = buffer_extend(out, size);
    if (!start)
        return;
    const Bytes *slots = BUFFER_ITEMS(&values->page->values, Bytes) + first;
    uint64_t offset = (count + 1) * width;
    for (size_t i = 0; i <= count; i++) {
        if (width == sizeof(uint32_t))
            memcpy(start + i * width, &offset, sizeof(uint32_t));
        else
            memcpy(start + i * width, &offset, sizeof(uint64_t));
        if (i < count && slots[i].size) {
            memcpy(start + offset, slots[i].data, slots[i].size);
            offset += slots[i].size;
        }
    }
    memset(start + offset, 0, size - offset);
}

static void append_packed(const uint8_t *fixed, size_t count, size_t width, Buffer *out) {
    uint64_t bits = bit_pack_width(fixed, count, width);
    buffer_append(out, &bits, width);
    bit_pack_block(fixed, count, width, (unsigned)bits, out);
}

static void append_uncompressed(const ChunkValues *values, size_t first, size_t count,
                                Buffer *out) {
    switch (values->form) {
    case STORED_FLAT:
        buffer_append(out, values->fixed + first * values->width, count * values->width);
        break;
    case STORED_BITMAP:
        append_bitmap(values->fixed + first, count, out);
        break;
    case STORED_VARIABLE:
        append_variable(values, first, count, out);
        break;
    case STORED_PACKED:
        append_packed(values->fixed + first * values->width, count, values->width, out);
        break;
    }
}

void chunk_values_append(ChunkValues *values, size_t first, size_t count, Buffer *out) {
    if (!values->compressed) {
        append_uncompressed(values, first, count, out);
        return;
    }
    buffer_truncate(&values->scratch, 0);
    append_uncompressed(values, first, count, &values->scratch);
    out->failed |= values->scratch.failed;
    compressor_append(values->compressor, buffer_bytes(&values->scratch), out);
}

Pb__Codec *chunk_values_codec(const ChunkValues *values, Codecs *codecs) {
    Pb__Codec *codec;
    if (values->form == STORED_PACKED)
        codec = codec_self_packed(codecs, 8 * values->width);
    else if (values->form == STORED_BITMAP)
        codec = codec_flat(codecs, 1);
    else if (values->dictionary.count)
        codec = codec_flat(codecs, 8 * values->width);
    else
        codec = codec_plain(codecs, values->page);
    return values->compressed ? codec_zstd(codecs, codec) : codec;
}

static size_t plain_page_size(const ChunkValues *values) {
    const Page *page = values->page;
    return values->form == STORED_VARIABLE
               ? page->value_bytes + page->slot_count * page_offset_width(page)
               : chunk_values_bound(values, 0, page->slot_count);
}

// The size of the whole page when it is bit-packed, or SIZE_MAX if it cannot be.
static size_t packed_page_size(const ChunkValues *values) {
    size_t width = values->width, slots = values->page->slot_count, size = 0;
    if (values->form != STORED_FLAT || values->page->leaf->type.kind == TYPE_FIXED_LIST ||
        width > sizeof(uint64_t) || (width & (width - 1)))
        return SIZE_MAX;
    for (size_t first = 0; first < slots; first += PACK_BLOCK_VALUES) {
        size_t count = size_min(slots - first, PACK_BLOCK_VALUES);
        size += packed_block_size(bit_pack_width(values->fixed + first * width, count, width));
    }
    return size;
}

static bool estimate_compressed_size(ChunkValues *values, size_t plain_size, size_t *estimate,
                                     Error *error) {
    size_t slots = values->page->slot_count, sampled = 1;
    size_t count = size_min(slots * SAMPLE_BYTES / plain_size + 1, size_min(slots, MOST_SLOTS));
    size_t samples = size_min(SAMPLES, slots / count);
    Buffer compressed = {0};
    values->compressed = true;
    for (size_t i = 0; i < samples; i++) {
        chunk_values_append(values, (slots - count) * (2 * i + 1) / (2 * samples), count,
                            &compressed);
        sampled += values->scratch.size;
    }
    values->compressed = false;
    *estimate = plain_size * compressed.size / sampled;
    bool ok = buffer_check(&compressed, error);
    buffer_free(&compressed);
    return ok;
}

static bool choose_form(ChunkValues *values, Error *error) {
    const Page *page = values->page;
    if (page->width) {
        values->form = page->leaf->type.kind == TYPE_BOOL ? STORED_BITMAP : STORED_FLAT;
        values->fixed = page->values.data;
        values->width = page->width;
        return true;
    }
    if (!dictionary_build(page, &values->dictionary, error))
        return false;
    values->form = values->dictionary.count ? STORED_FLAT : STORED_VARIABLE;
    values->fixed = values->dictionary.indices.data;
    values->width = sizeof(uint32_t);
    return true;
}

// Unpacking is nearly free for a reader and zstd is not, so zstd has to save much more.
bool chunk_values_choose(ChunkValues *values, const Page *page, Compressor *compressor,
                         Error *error) {
    *values = (ChunkValues){.page = page, .compressor = compressor};
    if (!choose_form(values, error))
        return false;
    size_t plain = plain_page_size(values), packed = packed_page_size(values);
    size_t compressed = SIZE_MAX;
    if (plain >= SMALLEST_COMPRESSED_PAGE &&
        !estimate_compressed_size(values, plain, &compressed, error))
        return false;
    if (packed < plain / 4 * 3) {
        values->compressed = compressed < packed / 4;
        values->form = values->compressed ? STORED_FLAT : STORED_PACKED;
    } else {
        values->compressed = compressed < (page->width ? plain / 2 : plain / 4 * 3);
    }
    return true;
}
