// Sets the text of a cell.
#include "sqlite/scan/cell.h"

#include <stdarg.h>
#include <stdio.h>

static Buffer *begin_text(Cell *cell) {
    cell->kind = CELL_TEXT;
    buffer_truncate(&cell->text, 0);
    return &cell->text;
}

bool cell_text(Cell *cell, const char *text) {
    return text ? cell_bytes(cell, bytes_of_text(text)) : cell_null(cell);
}

bool cell_bytes(Cell *cell, Bytes text) {
    buffer_append(begin_text(cell), text.data, text.size);
    return true;
}

bool cell_printf(Cell *cell, const char *format, ...) {
    Buffer *text = begin_text(cell);
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length == SIZE_MAX || !buffer_reserve(text, length + 1)) {
        text->failed = true;
        return true;
    }
    va_start(arguments, format);
    vsnprintf((char *)text->data, length + 1, format, arguments);
    va_end(arguments);
    text->size = length;
    return true;
}

bool cell_instant(Cell *cell, Instant instant) {
    char text[INSTANT_TEXT_SIZE];
    return cell_text(cell, instant_format(instant, text) ? text : NULL);
}

JsonWriter cell_begin_json(Cell *cell) {
    return (JsonWriter){begin_text(cell)};
}
