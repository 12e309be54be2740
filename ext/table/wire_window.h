// Steps over the fields of a protobuf message that is read through a window.
#pragma once

#include "store/window.h"
#include "util/wire.h"

// Reads the header of the field at `*offset`, in a message that ends at `end`, and moves `*offset`
// past the whole field. Its content is the last `field->length` bytes before that.
MUST_USE WIRE_INLINE bool window_step(Window *window, uint64_t *offset, uint64_t end,
                                      WireField *field, Error *error) {
    Bytes view;
    size_t room = size_min(end - *offset, WIRE_HEADER_MAX);
    if (!window_view(window, *offset, room, &view, error))
        return false;
    const uint8_t *content = wire_header(view.data, view.data + room, field);
    if (!content || field->length > end - *offset - (size_t)(content - view.data)) {
        window_damaged(window, "a field is malformed or runs past the end of its message", error);
        return false;
    }
    *offset += (size_t)(content - view.data) + field->length;
    return true;
}
