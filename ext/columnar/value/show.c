// A value as a message shows it.
#include "columnar/value/parts.h"
#include "util/text.h"

#include <stdio.h>

enum {
    SHOWN_TEXT_BYTES = 80,
    SHOWN_BLOB_BYTES = 16,
    BYTES_IN_CHARACTER = 4
};

// The length of the character at `at`, or 0 if it is a control or no UTF-8.
static size_t printable_length(Bytes text, size_t at) {
    Bytes character;
    if (text.data[at] < ' ' || text.data[at] == 0x7f)
        return 0;
    for (size_t size = 1; size <= BYTES_IN_CHARACTER; size++)
        if (bytes_slice(text, at, size, &character) && text_is_utf8(character))
            return size;
    return 0;
}

static void show_bytes(const Value *value, char room[VALUE_SHOWN_SIZE]) {
    Bytes bytes = value->bytes;
    bool blob = value->kind == VALUE_BLOB;
    size_t most = size_min(bytes.size, blob ? SHOWN_BLOB_BYTES : SHOWN_TEXT_BYTES), at = 0;
    size_t used = (size_t)snprintf(room, VALUE_SHOWN_SIZE, blob ? "x'" : "'");
    while (at < most) {
        size_t length = blob ? 0 : printable_length(bytes, at);
        memcpy(room + used, bytes.data + at, length);
        used += length ? length
                       : (size_t)snprintf(room + used, VALUE_SHOWN_SIZE - used,
                                          blob ? "%02X" : "\\x%02X", bytes.data[at]);
        at += size_max(length, 1);
    }
    if (at < bytes.size)
        snprintf(room + used, VALUE_SHOWN_SIZE - used, "...' (%zu bytes)", bytes.size);
    else
        snprintf(room + used, VALUE_SHOWN_SIZE - used, "'");
}

const char *value_show(const Value *value, char room[VALUE_SHOWN_SIZE]) {
    char number[NUMBER_TEXT_SIZE];
    Bytes text = bytes_of_text("NULL");
    if (value->kind == VALUE_TEXT || value->kind == VALUE_BLOB) {
        show_bytes(value, room);
        return room;
    }
    if (value->kind == VALUE_INTEGER)
        text = format_signed(value->integer, number);
    else if (value->kind == VALUE_REAL)
        text = format_float(value->real, sizeof(double), number);
    snprintf(room, VALUE_SHOWN_SIZE, "%.*s", (int)text.size, (const char *)text.data);
    return room;
}
