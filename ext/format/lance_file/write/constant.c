// The layout of a page that has one value throughout.
#include "format/lance_file/write/layout.h"
#include "util/message.h"

enum {
    FEWEST_CONSTANT_SLOTS = 64,
    LONGEST_INLINE_VALUE = 32
};

static void describe(PageWriter *writer, Page *page, Bytes value) {
    Pb__ConstantLayout constant = PB__CONSTANT_LAYOUT__INIT;
    constant.layers = page->layers;
    constant.n_layers = page->layer_count;
    constant.has_value = value.size > 0;
    constant.value = (ProtobufCBinaryData){value.size, (uint8_t *)value.data};
    Pb__PageLayout layout = PB__PAGE_LAYOUT__INIT;
    layout.constant = &constant;
    message_encode(&layout.base, &writer->layout);
}

// Two parts after their count and sizes: a pair of offsets, and the bytes.
static void write_string(PageWriter *writer, Bytes value, size_t offset_width) {
    Buffer stored = {0};
    buffer_append_u32(&stored, 2);
    buffer_append_u32(&stored, (uint32_t)(2 * offset_width));
    buffer_append_u32(&stored, (uint32_t)value.size);
    buffer_append_zeros(&stored, offset_width);
    buffer_append(&stored, &value.size, offset_width);
    buffer_append(&stored, value.data, value.size);
    page_writer_adopt(writer, &stored);
}

bool constant_write(PageWriter *writer, Page *page) {
    if (!writer->compressor.uses_2_2 || page->slot_count < FEWEST_CONSTANT_SLOTS ||
        page->max_definition || page->max_repetition || page->leaf->child_count ||
        page->leaf->storage != STORAGE_PLAIN || page->width > LONGEST_INLINE_VALUE)
        return false;
    Bytes value = page_value(page, 0);
    for (size_t slot = 1; slot < page->slot_count; slot++)
        if (!bytes_equal(page_value(page, slot), value))
            return false;
    if (!page->width)
        write_string(writer, value, page_offset_width(page));
    describe(writer, page, page->width ? value : (Bytes){0});
    return true;
}
