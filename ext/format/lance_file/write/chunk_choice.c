// Chooses the smallest form for the values of a mini-block page, from samples.
#include "format/lance_file/write/chunk_values.h"

#include "format/lance_file/bit_pack.h"

enum {
    SAMPLES = 3,
    SAMPLE_BYTES = 8 * 1024,
    SMALLEST_COMPRESSED_PAGE = 4 * 1024,
    PACKED_CHUNK_OVERHEAD = 16,
    FEWEST_SLOTS_FOR_RUNS = 64,
    // A reader takes numbers at the speed of memory, and at a tenth of that through zstd.
    LEAST_ZSTD_RATIO_FOR_NUMBERS = 16
};

static bool holds_words(const ChunkValues *values) {
    const Field *leaf = values->page->leaf;
    size_t width = values->width;
    if (values->dictionary.count)
        return true;
    return leaf->type.kind != TYPE_BOOL && !leaf->child_count && width &&
           width <= sizeof(uint64_t) && !(width & (width - 1));
}

static size_t packed_size(const ChunkValues *values) {
    size_t width = values->width, slots = values->page->slot_count, size = 0;
    for (size_t first = 0; first < slots; first += PACK_BLOCK_VALUES) {
        size_t count = size_min(slots - first, PACK_BLOCK_VALUES);
        size += PACKED_CHUNK_OVERHEAD +
                packed_block_size(bit_pack_width(values->fixed + first * width, count, width));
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
    bool is_bool = values->page->leaf->type.kind == TYPE_BOOL && !values->dictionary.count;
    values->form = is_bool ? STORED_BITMAP : STORED_FLAT;
    values->estimated_size = chunk_values_bound(values, 0, values->page->slot_count);
    if (!holds_words(values) || values->compressor->asked.is_plain ||
        values->page->slot_count < FEWEST_SLOTS_FOR_RUNS)
        return;
    size_t packed = packed_size(values);
    if (packed < values->estimated_size / 8 * 7) {
        values->form = STORED_PACKED;
        values->estimated_size = packed;
    }
    size_t limit = values->estimated_size / 10 * (values->compressor->prefers_speed ? 5 : 8);
    size_t runs = runs_size(values, limit);
    if (runs < limit && !values->compressor->asked.forbids_runs) {
        values->form = STORED_RUNS;
        values->estimated_size = runs;
    }
}

static bool compress_dictionary(ChunkValues *values, Error *error) {
    Compressor *compressor = values->compressor;
    Dictionary *dictionary = &values->dictionary;
    if (!compressor->uses_2_2 || compressor->asked.is_plain ||
        values->page->leaf->type.kind == TYPE_BOOL)
        return true;
    Scheme scheme = compressor->asked.scheme ? compressor->asked.scheme : SCHEME_ZSTD;
    Buffer other = {0};
    compressor_append(compressor, scheme, buffer_bytes(&dictionary->block), &other);
    bool ok = buffer_check(&other, error);
    if (ok && other.size < dictionary->block.size / 8 * 7) {
        Buffer plain = dictionary->block;
        dictionary->block = other;
        dictionary->scheme = scheme;
        other = plain;
    }
    buffer_free(&other);
    return ok;
}

// Packing narrows the indices anyway, but runs hold them whole.
static void narrow_indices(ChunkValues *values) {
    Dictionary *dictionary = &values->dictionary;
    uint8_t *indices = dictionary->indices.data;
    dictionary->width = dictionary->count > UINT8_MAX ? sizeof(uint16_t) : sizeof(uint8_t);
    for (size_t i = 0; i < values->page->slot_count; i++)
        memmove(indices + i * dictionary->width, indices + i * sizeof(uint32_t), dictionary->width);
    choose_for_fixed(values, indices, dictionary->width);
}

// As in Lance, a dictionary holds strings or numbers of 64 or 128 bits.
static bool consider_dictionary(ChunkValues *values, Error *error) {
    const Page *page = values->page;
    bool prefers_speed = values->compressor->prefers_speed;
    if (page->leaf->child_count || (values->form == STORED_RUNS && prefers_speed) ||
        (page->width && page->width != 8 && page->width != 16))
        return true;
    ChunkValues indexed = {.page = page, .compressor = values->compressor};
    bool ok = dictionary_build(page, prefers_speed, &indexed.dictionary, error);
    if (ok && indexed.dictionary.count) {
        choose_for_fixed(&indexed, indexed.dictionary.indices.data, sizeof(uint32_t));
        if (!prefers_speed && indexed.form != STORED_PACKED &&
            indexed.dictionary.count <= UINT16_MAX)
            narrow_indices(&indexed);
        ok = compress_dictionary(&indexed, error);
        indexed.estimated_size += indexed.dictionary.block.size;
        // Text would otherwise be compressed, and numbers not.
        size_t eighths = page->width && !prefers_speed ? 7 : 4;
        if (ok && indexed.estimated_size < values->estimated_size / 8 * eighths) {
            indexed.estimated_size -= indexed.dictionary.block.size;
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

// The field's own scheme, over whichever form it shrinks most.
static bool compress_as_asked(ChunkValues *values, Error *error) {
    const Asked *asked = &values->compressor->asked;
    if (!holds_words(values))
        return try_scheme(values, asked->scheme, values->estimated_size, error);
    static const StoredForm forms[] = {STORED_FLAT, STORED_PACKED, STORED_SPLIT};
    size_t count = COUNT_OF(forms) - (asked->forbids_split || values->width < sizeof(uint32_t));
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ChunkValues trial = *values;
        trial.form = forms[i];
        trial.estimated_size = forms[i] == STORED_PACKED ? packed_size(values)
                                                         : values->page->slot_count * values->width;
        ok = !trial.estimated_size ||
             try_scheme(&trial, asked->scheme, values->estimated_size, error);
        buffer_free(&trial.scratch);
        if (trial.estimated_size && trial.scheme)
            *values = trial;
    }
    return ok;
}

// LZ4 compresses faster than zstd, but only zstd shrinks text without repeats.
static bool consider_compression(ChunkValues *values, Error *error) {
    size_t plain = values->estimated_size;
    if (values->page->leaf->storage == STORAGE_PACKED)
        return true;
    if (values->compressor->asked.scheme && plain)
        return compress_as_asked(values, error);
    if (values->form == STORED_PACKED || values->form == STORED_RUNS ||
        plain < SMALLEST_COMPRESSED_PAGE)
        return true;
    if (values->width)
        return try_scheme(values, SCHEME_ZSTD, plain / LEAST_ZSTD_RATIO_FOR_NUMBERS, error);
    if (!values->compressor->prefers_speed)
        return try_scheme(values, SCHEME_ZSTD, plain / 8 * 7, error);
    return try_scheme(values, SCHEME_LZ4, plain / 3 * 2, error) &&
           (values->scheme || try_scheme(values, SCHEME_ZSTD, plain / 4 * 3, error));
}

bool chunk_values_choose(ChunkValues *values, const Page *page, Compressor *compressor,
                         Error *error) {
    *values = (ChunkValues){.page = page, .compressor = compressor, .form = STORED_VARIABLE};
    if (page->leaf->storage == STORAGE_DICTIONARY) {
        if (!dictionary_of_field(page, &values->dictionary, error))
            return false;
        choose_for_fixed(values, values->dictionary.indices.data, values->dictionary.width);
        return compress_dictionary(values, error);
    }
    if (page->width)
        choose_for_fixed(values, page->fixed, page->width);
    else
        values->estimated_size = page->value_bytes + page->slot_count * page_offset_width(page);
    return compressor->asked.is_plain ||
           (consider_dictionary(values, error) && consider_compression(values, error));
}
