// Builds FlatBuffers from front to back: a parent is written first, with a link for each child,
// and writing the child fills that link in. A link is a position in the buffer.
#pragma once

#include "util/buffer.h"

typedef struct {
    uint8_t width; // 0 leaves the slot out
    int64_t value;
    size_t link; // set by flat_put_table
} FlatSlot;

#define FLAT_LINK_SIZE 4
#define FLAT_LINK_IF(present)                                                                      \
    { (present) ? FLAT_LINK_SIZE : 0 }
#define FLAT_LINK                                                                                  \
    { FLAT_LINK_SIZE }

// Empties `out` and returns the link to the root table.
size_t flat_begin(Buffer *out);

void flat_put_table(Buffer *out, size_t link, FlatSlot *slots, size_t count);
void flat_put_string(Buffer *out, size_t link, Bytes text);
// A vector of structs that are aligned to eight bytes.
void flat_put_structs(Buffer *out, size_t link, Bytes structs, size_t count);
// A vector of tables. Returns the first of its links, which lie FLAT_LINK_SIZE apart.
size_t flat_put_links(Buffer *out, size_t link, size_t count);
