// The full-zip layout: each value directly after its levels.
#include "format/lance_file/bit_pack.h"
#include "format/lance_file/write/layout.h"

enum {
    SAMPLED_VALUES = 16,
    SAMPLE_BYTES = 32 * 1024,
    SHORTEST_COMPRESSED_MEAN = 512 // each value is a frame of its own, with a cost of its own
};

typedef struct {
    const Page *page;
    unsigned repetition_bits;
    unsigned definition_bits;
    size_t control_bytes;
    size_t validity_bytes;
    Compressor *compressor; // NULL: values stay as they are
    Scheme scheme;
} Zip;

// Lance cannot read compressed values of a fixed width in this layout.
static bool decide_compression(Zip *zip, Compressor *compressor, Error *error) {
    const Page *page = zip->page;
    const Asked *asked = &compressor->asked;
    zip->scheme = asked->scheme ? asked->scheme : SCHEME_ZSTD;
    if (page->width || page->leaf->storage == STORAGE_PACKED || asked->is_plain ||
        (!asked->scheme && page->value_bytes / page->slot_count < SHORTEST_COMPRESSED_MEAN) ||
        page->longest_value > GIB)
        return true;
    // Samples are spaced by bytes, so that each value counts as much as it weighs.
    Buffer compressed = {0};
    size_t stride = page->value_bytes / SAMPLED_VALUES, passed = 0, next = 0, sampled = 0;
    for (size_t slot = 0; slot < page->slot_count; slot++) {
        Bytes value = page_value(page, slot);
        passed += value.size;
        if (passed <= next)
            continue;
        value.size = size_min(value.size, SAMPLE_BYTES);
        compressor_append(compressor, zip->scheme, value, &compressed);
        sampled += value.size;
        next = passed + stride;
    }
    if (compressed.size < (asked->scheme ? sampled : sampled / 8 * 7))
        zip->compressor = compressor;
    bool ok = buffer_check(&compressed, error);
    buffer_free(&compressed);
    return ok;
}

static void append_fixed(const Zip *zip, size_t slot, Buffer *out) {
    const Page *page = zip->page;
    if (zip->validity_bytes)
        buffer_append(out, page->item_validity.data + slot * zip->validity_bytes,
                      zip->validity_bytes);
    Bytes value = page_value(page, slot);
    if (value.size)
        buffer_append(out, value.data, value.size);
    else
        buffer_append_zeros(out, page->width);
}

static void append_variable(const Zip *zip, Bytes value, Buffer *out) {
    size_t length_bytes = page_offset_width(zip->page), start = out->size;
    buffer_append(out, &value.size, length_bytes);
    if (!zip->compressor) {
        buffer_append(out, value.data, value.size);
        return;
    }
    compressor_append(zip->compressor, zip->scheme, value, out);
    size_t stored = out->size - start - length_bytes;
    if (!out->failed)
        memcpy(out->data + start, &stored, length_bytes);
}

static void zip_entries(const Zip *zip, Buffer *out, Buffer *row_starts) {
    const Page *page = zip->page;
    for (size_t entry = 0, slot = 0; entry < page->entry_count; entry++) {
        if (row_starts && page_entry_starts_row(page, entry))
            buffer_append_u64(row_starts, out->size);
        uint32_t definition = page->definition.data[entry];
        uint32_t repetition = page->max_repetition ? page->repetition.data[entry] : 0;
        uint32_t control = repetition << zip->definition_bits | definition;
        buffer_append(out, &control, zip->control_bytes);
        if (!page_entry_has_slot(page, entry))
            continue;
        if (page->width)
            append_fixed(zip, slot, out);
        else if (!definition)
            append_variable(zip, page_value(page, slot), out);
        slot++;
    }
    if (row_starts)
        buffer_append_u64(row_starts, out->size);
}

// The reader infers the width of the positions from the size of their buffer.
static void narrow_positions(Buffer *positions, size_t largest) {
    if (largest > UINT32_MAX)
        return;
    size_t count = positions->size / sizeof(uint64_t);
    for (size_t i = 0; i < count; i++)
        memmove(positions->data + i * sizeof(uint32_t), positions->data + i * sizeof(uint64_t),
                sizeof(uint32_t));
    positions->size = count * sizeof(uint32_t);
}

static void write_zipped(PageWriter *writer, const Zip *zip) {
    const Page *page = zip->page;
    bool indexed = !page->width || page->max_repetition;
    size_t slot_bytes = page->width ? page->width + zip->validity_bytes : page_offset_width(page);
    Buffer entries = {0}, row_starts = {0};
    buffer_reserve(&entries, page->entry_count * zip->control_bytes +
                                 page->slot_count * slot_bytes + page->value_bytes);
    zip_entries(zip, &entries, indexed ? &row_starts : NULL);
    narrow_positions(&row_starts, entries.size);
    page_writer_adopt(writer, &entries);
    if (indexed)
        page_writer_adopt(writer, &row_starts);
}

// With nothing between the values, the page is the batches' own memory.
static void write_borrowed(PageWriter *writer, const Page *page) {
    page_writer_begin_buffer(writer);
    Bytes run = page_value(page, 0);
    for (size_t slot = 1; slot < page->slot_count; slot++) {
        Bytes value = page_value(page, slot);
        if (value.data == run.data + run.size) {
            run.size += value.size;
        } else {
            rope_borrow(writer->out, run);
            run = value;
        }
    }
    rope_borrow(writer->out, run);
    page_writer_end_buffer(writer);
}

static void describe(PageWriter *writer, Page *page, const Zip *zip) {
    Codecs codecs = {0};
    Pb__FullZipLayout full_zip = PB__FULL_ZIP_LAYOUT__INIT;
    full_zip.has_repetition_bits = zip->repetition_bits > 0;
    full_zip.repetition_bits = zip->repetition_bits;
    full_zip.has_definition_bits = zip->definition_bits > 0;
    full_zip.definition_bits = zip->definition_bits;
    full_zip.has_value_bits = page->width > 0;
    full_zip.value_bits = (uint32_t)(8 * (page->width + zip->validity_bytes));
    full_zip.has_length_bits = !page->width;
    full_zip.length_bits = (uint32_t)(8 * page_offset_width(page));
    full_zip.has_entries = full_zip.has_slots = true;
    full_zip.entries = (uint32_t)page->entry_count;
    full_zip.slots = (uint32_t)page->slot_count;
    full_zip.values = codec_plain(&codecs, page);
    if (zip->compressor)
        full_zip.values = codec_compressed(&codecs, zip->scheme, full_zip.values);
    full_zip.layers = page->layers;
    full_zip.n_layers = page->layer_count;
    Pb__PageLayout layout = PB__PAGE_LAYOUT__INIT;
    layout.full_zip = &full_zip;
    codecs_encode(&codecs, &layout.base, &writer->layout);
}

bool full_zip_write(PageWriter *writer, Page *page, Error *error) {
    Zip zip = {.page = page,
               .repetition_bits = bit_length(page->max_repetition),
               .definition_bits = bit_length(page->max_definition),
               .validity_bytes = page->item_validity.size / page->slot_count};
    zip.control_bytes = bitmap_size(zip.repetition_bits + zip.definition_bits);
    if (page->leaf->storage == STORAGE_PACKED && !page->width && writer->version < DATA_FILE_2_2)
        return packed_refuse_strings(page->leaf, error);
    if (field_needs_chunks(page->leaf) || page->entry_count > UINT32_MAX ||
        page->width + zip.validity_bytes > UINT32_MAX / 8 ||
        (!page->leaf->type.large && page->longest_value > INT32_MAX))
        return fail(error, "a row is too large for a page of a data file");
    if (!decide_compression(&zip, &writer->compressor, error))
        return false;
    if (page->width && page->borrowed && !zip.control_bytes && !zip.validity_bytes)
        write_borrowed(writer, page);
    else
        write_zipped(writer, &zip);
    describe(writer, page, &zip);
    return true;
}
