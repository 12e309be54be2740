// A nested slot as JSON text. Jansson would print a float with the 17 digits of a double.
#include "columnar/value/parts.h"

#include <math.h>

static void put_hex(Buffer *out, uint8_t byte) {
    static const uint8_t digits[] = "0123456789ABCDEF";
    buffer_append_u8(out, digits[byte >> 4]);
    buffer_append_u8(out, digits[byte & 15]);
}

static void put_escape(Buffer *out, uint8_t byte) {
    static const char meanings[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *meaning = memchr(meanings, byte, sizeof meanings - 1);
    buffer_append_text(out, meaning ? "\\" : "\\u00");
    if (meaning)
        buffer_append(out, &letters[meaning - meanings], 1);
    else
        put_hex(out, byte);
}

static void put_string(Buffer *out, Bytes text) {
    size_t start = 0;
    buffer_append_u8(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] >= ' ' && text.data[i] != '"' && text.data[i] != '\\')
            continue;
        buffer_append(out, text.data + start, i - start);
        put_escape(out, text.data[i]);
        start = i + 1;
    }
    buffer_append(out, text.data + start, text.size - start);
    buffer_append_u8(out, '"');
}

static void put_stored(const Column *column, size_t slot, Buffer *out) {
    const Type *type = &column->field->type;
    Value value = scalar_read(column, slot);
    char room[NUMBER_TEXT_SIZE];
    if (type->kind == TYPE_BOOL) {
        buffer_append_text(out, value.integer ? "true" : "false");
    } else if (value.kind == VALUE_TEXT) {
        put_string(out, value.bytes);
    } else if (value.kind == VALUE_BLOB) {
        buffer_append_u8(out, '"');
        for (size_t i = 0; i < value.bytes.size; i++)
            put_hex(out, value.bytes.data[i]);
        buffer_append_u8(out, '"');
    } else if (value.kind == VALUE_REAL && isinf(value.real)) {
        put_string(out, format_float(value.real, type->width, room));
    } else {
        Bytes text = value.kind == VALUE_REAL ? format_float(value.real, type->width, room)
                                              : format_signed(value.integer, room);
        buffer_append(out, text.data, text.size);
    }
}

static void put_scalar(const Column *column, size_t slot, Buffer *out) {
    buffer_append_u8(out, '"');
    if (scalar_format(column, slot, out)) {
        buffer_append_u8(out, '"');
    } else if (!out->failed) {
        buffer_truncate(out, out->size - 1);
        put_stored(column, slot, out);
    }
}

static void put_items(const Column *items, size_t start, size_t end, Buffer *out) {
    buffer_append_u8(out, '[');
    for (size_t i = start; i < end && !out->failed; i++) {
        if (i > start)
            buffer_append_u8(out, ',');
        value_json_format(items, i, out);
        // A few bytes of a file can stand for any number of items of the null type.
        if (out->size > LIMIT_JSON_TEXT_BYTES)
            return;
    }
    buffer_append_u8(out, ']');
}

static void put_members(const Column *column, size_t slot, Buffer *out) {
    for (size_t i = 0; i < column->field->child_count; i++) {
        buffer_append_u8(out, i ? ',' : '{');
        put_string(out, bytes_of_text(column->field->children[i].name));
        buffer_append_u8(out, ':');
        value_json_format(&column->children[i], slot, out);
    }
    buffer_append_u8(out, '}');
}

void value_json_format(const Column *column, size_t slot, Buffer *out) {
    const Type *type = &column->field->type;
    if (type->kind == TYPE_NULL || column_is_null(column, slot))
        buffer_append_text(out, "null");
    else if (type->kind == TYPE_STRUCT)
        put_members(column, slot, out);
    else if (type->kind == TYPE_LIST)
        put_items(column->children, column_offset(column, slot), column_offset(column, slot + 1),
                  out);
    else if (type->kind == TYPE_FIXED_LIST)
        put_items(column->children, slot * type->dimension, (slot + 1) * type->dimension, out);
    else
        put_scalar(column, slot, out);
}
