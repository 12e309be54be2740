// Encodes the values of one mini-block chunk in the form that was chosen for its page.
#include "format/lance_file/write/chunk_values.h"

#include "format/lance_file/bit_pack.h"

enum {
    MOST_SLOTS = 4096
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
    if (values->form == STORED_RUNS) {
        size_t runs = values->compressor->prefers_speed ? count : 0;
        for (size_t slot = first + runs; slot < first + count; runs++)
            slot += chunk_values_run(values, slot, first + count);
        return runs * (values->width + 1);
    }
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
    const Bytes *slots = values->page->slices.items + first;
    uint64_t offset = (count + 1) * width;
    Bytes run = {0}; // values that lie one after another are copied together
    for (size_t i = 0; i <= count; i++) {
        if (width == sizeof(uint32_t))
            memcpy(start + i * width, &offset, sizeof(uint32_t));
        else
            memcpy(start + i * width, &offset, sizeof(uint64_t));
        Bytes value = i < count ? slots[i] : (Bytes){0};
        if (run.size && value.data != run.data + run.size) {
            memcpy(start + offset - run.size, run.data, run.size);
            run.size = 0;
        }
        run = (Bytes){run.size ? run.data : value.data, run.size + value.size};
        offset += value.size;
    }
    memset(start + offset, 0, size - offset);
}

static void append_packed(const uint8_t *fixed, size_t count, size_t width, Buffer *out) {
    uint64_t bits = bit_pack_width(fixed, count, width);
    buffer_append(out, &bits, width);
    bit_pack_block(fixed, count, width, (unsigned)bits, out);
}

static void append_split(const uint8_t *fixed, size_t count, size_t width, Buffer *out) {
    uint8_t *streams = buffer_extend(out, count * width);
    for (size_t byte = 0; streams && byte < width; byte++)
        for (size_t i = 0; i < count; i++)
            streams[byte * count + i] = fixed[i * width + byte];
}

static inline size_t run_of_width(const uint8_t *first, size_t most, size_t width) {
    size_t length = 1;
    while (length < most && memcmp(first, first + length * width, width) == 0)
        length++;
    return length;
}

// A constant width lets the compiler compare without a call.
size_t chunk_values_run(const ChunkValues *values, size_t first, size_t end) {
    const uint8_t *start = values->fixed + first * values->width;
    size_t most = size_min(end - first, UINT8_MAX);
    switch (values->width) {
    case sizeof(uint64_t):
        return run_of_width(start, most, sizeof(uint64_t));
    case sizeof(uint32_t):
        return run_of_width(start, most, sizeof(uint32_t));
    default:
        return run_of_width(start, most, values->width);
    }
}

static void append_runs(const ChunkValues *values, size_t first, size_t end, Buffer *run_values,
                        Buffer *lengths) {
    while (first < end) {
        size_t length = chunk_values_run(values, first, end);
        buffer_append(run_values, values->fixed + first * values->width, values->width);
        buffer_append_u8(lengths, (uint8_t)length);
        first += length;
    }
}

// Runs leave their second buffer in `scratch`.
static void append_first_buffer(ChunkValues *values, size_t first, size_t count, Buffer *out) {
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
    case STORED_SPLIT:
        append_split(values->fixed + first * values->width, count, values->width, out);
        break;
    case STORED_RUNS:
        append_runs(values, first, first + count, out, &values->scratch);
        break;
    }
}

size_t chunk_values_buffer_count(const ChunkValues *values) {
    return values->form == STORED_RUNS ? 2 : 1;
}

void chunk_values_append(ChunkValues *values, size_t first, size_t count, Buffer *out,
                         size_t sizes[MOST_VALUE_BUFFERS]) {
    Buffer *scratch = &values->scratch;
    size_t start = out->size;
    buffer_truncate(scratch, 0);
    append_first_buffer(values, first, count, values->scheme ? scratch : out);
    out->failed |= scratch->failed;
    if (values->scheme)
        compressor_append(values->compressor, values->scheme, buffer_bytes(scratch), out);
    sizes[0] = out->size - start;
    buffer_pad(out, CHUNK_ALIGNMENT);
    if (values->form == STORED_RUNS) {
        sizes[1] = scratch->size;
        buffer_append(out, scratch->data, scratch->size);
        buffer_pad(out, CHUNK_ALIGNMENT);
    }
}

Pb__Codec *chunk_values_codec(const ChunkValues *values, Codecs *codecs) {
    Pb__Codec *codec;
    if (values->form == STORED_PACKED)
        codec = codec_self_packed(codecs, 8 * values->width);
    else if (values->form == STORED_RUNS)
        codec = codec_runs(codecs, 8 * values->width);
    else if (values->form == STORED_SPLIT)
        codec = codec_split(codecs, 8 * values->width);
    else if (values->form == STORED_BITMAP)
        codec = codec_flat(codecs, 1);
    else if (values->dictionary.count)
        codec = codec_flat(codecs, 8 * values->width);
    else
        codec = codec_plain(codecs, values->page);
    return values->scheme ? codec_compressed(codecs, values->scheme, codec) : codec;
}
