// The layout of a page that has no value.
#include "format/lance_file/write/layout.h"
#include "util/message.h"

static void write_levels(PageWriter *writer, const Buffer *levels) {
    Buffer wide = {0};
    for (size_t i = 0; i < levels->size; i++)
        buffer_append_u16(&wide, levels->data[i]);
    page_writer_adopt(writer, &wide);
}

void all_null_write(PageWriter *writer, Page *page) {
    if (page->layer_count > 1) {
        write_levels(writer, &page->repetition);
        write_levels(writer, &page->definition);
    }
    Pb__ConstantLayout constant = PB__CONSTANT_LAYOUT__INIT;
    constant.layers = page->layers;
    constant.n_layers = page->layer_count;
    Pb__PageLayout layout = PB__PAGE_LAYOUT__INIT;
    layout.constant = &constant;
    message_encode(&layout.base, &writer->layout);
}
