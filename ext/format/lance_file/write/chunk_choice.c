// Chooses the smallest form for the values of a mini-block page, from samples.
#include "format/lance_file/write/chunk_values.h"

#include "format/lance_file/bit_pack.h"

enum {
    SAMPLES = 3,
    SAMPLE_BYTES = 8 * 1024,
    SMALLEST_COMPRESSED_PAGE = 4 * 1024,
    FEWEST_SLOTS_FOR_RUNS = 64,
    // A reader takes numbers at the speed of memory, and at a tenth of that through zstd.
    LEAST_ZSTD_RATIO_FOR_NUMBERS = 16
};

static bool holds_words(const ChunkValues *values) {
    TypeKind kind = values->page->leaf->type.kind;
    size_t width = values->width;
    return kind != TYPE_BOOL && kind != TYPE_FIXED_LIST && width && width <= sizeof(uint64_t) &&
           !(width & (width - 1));
}

static size_t packed_size(const ChunkValues *values) {
    size_t width = values->width, slots = values->page->slot_count, size = 0;
    for (size_t first = 0; first < slots; first += PACK_BLOCK_VALUES) {
        size_t count = size_min(slots - first, PACK_BLOCK_VALUES);
        size += packed_block_size(bit_pack_width(values->fixed + first * width, count, width));
    }
    return size;
}

// Stops counting at `limit`.
static size_t runs_size(const ChunkValues *values, size_t limit) {
    size_t slots = values->page->slot_count, size = 0;
    for (size_t slot = 0; slot < slots && size < limit; size += values->width + 1)
        slot += chunk_values_run(values, slot, slots);
    return size;
}

// Among the forms that cost a reader next to nothing.
static void choose_for_fixed(ChunkValues *values, const uint8_t *fixed, size_t width) {
    values->fixed = fixed;
    values->width = width;
    values->form = values->page->leaf->type.kind == TYPE_BOOL ? STORED_BITMAP : STORED_FLAT;
    values->estimated_size = chunk_values_bound(values, 0, values->page->slot_count);
    if (!holds_words(values) || values->page->slot_count < FEWEST_SLOTS_FOR_RUNS)
        return;
    size_t packed = packed_size(values);
    if (packed < values->estimated_size / 8 * 7) {
        values->form = STORED_PACKED;
        values->estimated_size = packed;
    }
    size_t limit = values->estimated_size / 2, runs = runs_size(values, limit);
    if (runs < limit) {
        values->form = STORED_RUNS;
        values->estimated_size = runs;
    }
}

// As in Lance, a dictionary holds strings or numbers of 64 or 128 bits.
static bool consider_dictionary(ChunkValues *values, Error *error) {
    const Page *page = values->page;
    if (page->leaf->type.kind == TYPE_FIXED_LIST || values->form == STORED_RUNS ||
        (page->width && page->width != 8 && page->width != 16))
        return true;
    ChunkValues indexed = {.page = page, .compressor = values->compressor};
    bool ok = dictionary_build(page, &indexed.dictionary, error);
    if (ok && indexed.dictionary.count) {
        choose_for_fixed(&indexed, indexed.dictionary.indices.data, sizeof(uint32_t));
        if (indexed.estimated_size + indexed.dictionary.block.size < values->estimated_size / 2) {
            *values = indexed;
            return true;
        }
    }
    chunk_values_free(&indexed);
    return ok;
}

// Takes the scheme if samples show that it brings the values below `limit`.
static bool try_scheme(ChunkValues *values, Scheme scheme, size_t limit, Error *error) {
    size_t plain = values->estimated_size, slots = values->page->slot_count;
    size_t count = size_min(slots * SAMPLE_BYTES / plain + 1, slots);
    count = size_min(count, chunk_values_most_slots(values));
    size_t samples = size_min(SAMPLES, slots / count), sampled = 1, sizes[MOST_VALUE_BUFFERS];
    Buffer compressed = {0};
    values->scheme = scheme;
    for (size_t i = 0; i < samples; i++) {
        size_t first = (slots - count) * (2 * i + 1) / (2 * samples);
        chunk_values_append(values, first, count, &compressed, sizes);
        sampled += values->scratch.size;
    }
    size_t estimate = plain * compressed.size / sampled;
    if (estimate < limit)
        values->estimated_size = estimate;
    else
        values->scheme = SCHEME_NONE;
    bool ok = buffer_check(&compressed, error);
    buffer_free(&compressed);
    return ok;
}

// LZ4 compresses faster than zstd, but only zstd shrinks text without repeats.
static bool consider_compression(ChunkValues *values, Error *error) {
    size_t plain = values->estimated_size;
    if (values->form == STORED_PACKED || values->form == STORED_RUNS ||
        plain < SMALLEST_COMPRESSED_PAGE)
        return true;
    if (values->width)
        return try_scheme(values, SCHEME_ZSTD, plain / LEAST_ZSTD_RATIO_FOR_NUMBERS, error);
    return (!values->compressor->prefers_speed ||
            try_scheme(values, SCHEME_LZ4, plain / 3 * 2, error)) &&
           (values->scheme || try_scheme(values, SCHEME_ZSTD, plain / 4 * 3, error));
}

bool chunk_values_choose(ChunkValues *values, const Page *page, Compressor *compressor,
                         Error *error) {
    *values = (ChunkValues){.page = page, .compressor = compressor, .form = STORED_VARIABLE};
    if (page->width)
        choose_for_fixed(values, page->fixed, page->width);
    else
        values->estimated_size = page->value_bytes + page->slot_count * page_offset_width(page);
    return consider_dictionary(values, error) && consider_compression(values, error);
}
