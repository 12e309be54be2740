// Writes FlatBuffers tables, vectors and strings.
#include "format/arrow/flat_builder.h"

static void patch(Buffer *out, size_t at, size_t value, size_t width) {
    if (!out->failed)
        memcpy(out->data + at, &value, width);
}

static void link_here(Buffer *out, size_t link) {
    buffer_pad(out, FLAT_LINK_SIZE);
    patch(out, link, out->size - link, FLAT_LINK_SIZE);
}

size_t flat_begin(Buffer *out) {
    out->size = 0;
    buffer_append_u32(out, 0);
    return 0;
}

void flat_put_table(Buffer *out, size_t link, FlatSlot *slots, size_t count) {
    // The vtable: its own size, the table's size, and the offset of each slot.
    buffer_pad(out, 2);
    size_t vtable = out->size, vtable_size = 2 * (2 + count);
    buffer_append_zeros(out, vtable_size);
    link_here(out, link);
    size_t table = out->size;
    buffer_append_u32(out, (uint32_t)(table - vtable));
    for (size_t i = 0; i < count; i++) {
        if (!slots[i].width)
            continue;
        buffer_pad(out, slots[i].width);
        slots[i].link = out->size;
        patch(out, vtable + 2 * (2 + i), out->size - table, 2);
        buffer_append(out, &slots[i].value, slots[i].width);
    }
    patch(out, vtable, vtable_size, 2);
    patch(out, vtable + 2, out->size - table, 2);
}

static void begin_vector(Buffer *out, size_t link, size_t count) {
    link_here(out, link);
    buffer_append_u32(out, (uint32_t)count);
}

void flat_put_string(Buffer *out, size_t link, Bytes text) {
    begin_vector(out, link, text.size);
    buffer_append(out, text.data, text.size);
    buffer_append_u8(out, 0);
}

void flat_put_structs(Buffer *out, size_t link, Bytes structs, size_t count) {
    buffer_pad(out, 8);
    buffer_append_u32(out, 0); // with the count, this aligns the items
    begin_vector(out, link, count);
    buffer_append(out, structs.data, structs.size);
}

size_t flat_put_links(Buffer *out, size_t link, size_t count) {
    begin_vector(out, link, count);
    size_t first = out->size;
    buffer_append_zeros(out, count * FLAT_LINK_SIZE);
    return first;
}
