// Sets the text of a cell.
#include "sqlite/scan/cell.h"

#include "util/text.h"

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

static int append_json(const char *part, size_t size, void *text) {
    buffer_append(text, part, size);
    return 0;
}

bool cell_json(Cell *cell, json_t *json) {
    Buffer *text = begin_text(cell);
    if (!json || json_dump_callback(json, append_json, text, JSON_COMPACT | JSON_ENCODE_ANY) != 0)
        text->failed = true;
    json_decref(json);
    return true;
}

json_t *json_with_item(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *json_with_member(json_t *object, const char *name, json_t *value) {
    json_t *key = json_of_bytes(bytes_of_text(name));
    bool ok = json_object_set_new(object, json_string_value(key), value) == 0;
    json_decref(key);
    if (ok)
        return object;
    json_decref(object);
    return NULL;
}

// 0 if `text` does not start with a character.
static size_t first_character_size(Bytes text) {
    for (size_t size = 1; size <= size_min(text.size, 4); size++)
        if (text_is_utf8((Bytes){text.data, size}))
            return size;
    return 0;
}

json_t *json_of_bytes(Bytes text) {
    if (text_is_utf8(text))
        return json_stringn_nocheck(text.size ? (const char *)text.data : "", text.size);
    Buffer repaired = {0};
    for (size_t at = 0; at < text.size;) {
        size_t size = first_character_size((Bytes){text.data + at, text.size - at});
        buffer_append(&repaired, size ? text.data + at : (const void *)"\xef\xbf\xbd",
                      size ? size : 3);
        at += size_max(size, 1);
    }
    json_t *json = json_stringn_nocheck(buffer_text(&repaired), repaired.size);
    buffer_free(&repaired);
    return json;
}
