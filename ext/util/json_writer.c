// Writes JSON's punctuation, numbers and escaped strings.
#include "util/json_writer.h"

#include "util/text.h"

#include <inttypes.h>

static void append_hex(Buffer *out, uint8_t byte) {
    static const uint8_t digits[] = "0123456789ABCDEF";
    buffer_append_u8(out, digits[byte >> 4]);
    buffer_append_u8(out, digits[byte & 15]);
}

static void append_escape(Buffer *out, uint8_t byte) {
    static const char meanings[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *meaning = memchr(meanings, byte, sizeof meanings - 1);
    if (byte >= 0x80) {
        buffer_append_text(out, "\xef\xbf\xbd");
    } else if (meaning) {
        buffer_append_u8(out, '\\');
        buffer_append(out, &letters[meaning - meanings], 1);
    } else {
        buffer_append_text(out, "\\u00");
        append_hex(out, byte);
    }
}

// The size of the character at `at`, or 0 if a string cannot hold it as it is.
static size_t plain_size(Bytes text, size_t at) {
    uint8_t byte = text.data[at];
    if (byte >= 0x80)
        return text_character_size(text.data + at, text.size - at);
    return byte >= ' ' && byte != '"' && byte != '\\';
}

static void append_string(Buffer *out, Bytes text) {
    buffer_append_u8(out, '"');
    for (size_t at = 0; at < text.size;) {
        size_t start = at;
        for (size_t size; at < text.size && (size = plain_size(text, at)) > 0;)
            at += size;
        buffer_append(out, text.data + start, at - start);
        if (at < text.size)
            append_escape(out, text.data[at++]);
    }
    buffer_append_u8(out, '"');
}

static Buffer *begin_value(JsonWriter *json, const char *name) {
    if (json->after_value)
        buffer_append_u8(json->out, ',');
    json->after_value = true;
    if (name) {
        append_string(json->out, bytes_of_text(name));
        buffer_append_u8(json->out, ':');
    }
    return json->out;
}

void json_begin_object(JsonWriter *json, const char *name) {
    buffer_append_u8(begin_value(json, name), '{');
    json->after_value = false;
}

void json_end_object(JsonWriter *json) {
    buffer_append_u8(json->out, '}');
    json->after_value = true;
}

void json_begin_array(JsonWriter *json, const char *name) {
    buffer_append_u8(begin_value(json, name), '[');
    json->after_value = false;
}

void json_end_array(JsonWriter *json) {
    buffer_append_u8(json->out, ']');
    json->after_value = true;
}

void json_put_raw(JsonWriter *json, const char *name, Bytes value) {
    buffer_append(begin_value(json, name), value.data, value.size);
}

void json_put_null(JsonWriter *json, const char *name) {
    json_put_raw(json, name, bytes_of_text("null"));
}

void json_put_bool(JsonWriter *json, const char *name, bool value) {
    json_put_raw(json, name, bytes_of_text(value ? "true" : "false"));
}

void json_put_signed(JsonWriter *json, const char *name, int64_t value) {
    buffer_printf(begin_value(json, name), "%" PRId64, value);
}

void json_put_unsigned(JsonWriter *json, const char *name, uint64_t value) {
    buffer_printf(begin_value(json, name), value <= INT64_MAX ? "%" PRIu64 : "\"%" PRIu64 "\"",
                  value);
}

void json_put_text(JsonWriter *json, const char *name, const char *text) {
    if (text)
        json_put_bytes(json, name, bytes_of_text(text));
    else
        json_put_null(json, name);
}

void json_put_bytes(JsonWriter *json, const char *name, Bytes text) {
    append_string(begin_value(json, name), text);
}

void json_put_hex(JsonWriter *json, const char *name, Bytes bytes) {
    Buffer *out = begin_value(json, name);
    buffer_append_u8(out, '"');
    for (size_t i = 0; i < bytes.size; i++)
        append_hex(out, bytes.data[i]);
    buffer_append_u8(out, '"');
}
