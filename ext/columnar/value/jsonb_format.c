// Turns stored JSON into text.
#include "columnar/value/jsonb.h"

#include "columnar/value/number.h"
#include "util/json_writer.h"

#include <math.h>

// The entries and the bytes of some elements of a container.
typedef struct {
    const uint8_t *entry;
    Bytes rest;
} Elements;

static bool refuse(Error *error) {
    return fail(error, "damaged: a value is not valid JSONB");
}

static uint64_t load_big_endian(const uint8_t *at, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | at[i];
    return value;
}

static bool take(Elements *elements, unsigned *kind, Bytes *content) {
    uint64_t entry = load_big_endian(elements->entry, JSONB_WORD), size = entry & 0x0fffffff;
    elements->entry += JSONB_WORD;
    *kind = (unsigned)(entry >> JSONB_ENTRY_SHIFT);
    return bytes_slice(elements->rest, 0, size, content) &&
           bytes_slice(elements->rest, size, elements->rest.size - size, &elements->rest);
}

static bool put_number(Bytes stored, Buffer *out, Error *error) {
    if (!stored.size)
        return refuse(error);
    size_t size = stored.size - 1;
    unsigned tag = stored.data[0];
    if (!size && (tag == JSONB_NAN || tag == JSONB_INFINITY || tag == JSONB_MINUS_INFINITY)) {
        // An infinity has the spelling that SQLite's JSON functions take.
        buffer_append_text(out, tag == JSONB_NAN        ? "NaN"
                                : tag == JSONB_INFINITY ? "9e999"
                                                        : "-9e999");
        return true;
    }
    if (tag != JSONB_ZERO && tag != JSONB_SIGNED && tag != JSONB_UNSIGNED && tag != JSONB_DOUBLE)
        return fail_unsupported(error, "JSONB numbers with the tag 0x%02x are not supported", tag);
    if (size > 8 || (size & (size - 1)) || (tag == JSONB_ZERO) != (size == 0))
        return refuse(error);
    uint64_t bits = load_big_endian(stored.data + 1, size);
    char room[NUMBER_TEXT_SIZE];
    Bytes text;
    if (tag == JSONB_DOUBLE) {
        double number = float_to_double(bits, sizeof number);
        if (size != sizeof number || !isfinite(number))
            return refuse(error);
        text = format_float(number, sizeof number, room);
    } else if (tag == JSONB_SIGNED) {
        uint64_t sign = UINT64_C(1) << (8 * size - 1);
        text = format_signed((int64_t)((bits ^ sign) - sign), room);
    } else {
        text = format_unsigned(bits, room);
    }
    buffer_append(out, text.data, text.size);
    return true;
}

static bool put_container(Bytes stored, size_t depth, Buffer *out, Error *error);

static bool put_element(Elements *elements, bool is_key, size_t depth, Buffer *out, Error *error) {
    unsigned kind;
    Bytes content;
    if (!take(elements, &kind, &content) || (is_key && kind != JSONB_STRING))
        return refuse(error);
    switch (kind) {
    case JSONB_STRING:
        json_put_bytes(&(JsonWriter){out}, NULL, content);
        return true;
    case JSONB_NUMBER:
        return put_number(content, out, error);
    case JSONB_CONTAINER:
        return put_container(content, depth + 1, out, error);
    case JSONB_NULL:
    case JSONB_FALSE:
    case JSONB_TRUE:
        buffer_append_text(out, kind == JSONB_NULL   ? "null"
                                : kind == JSONB_TRUE ? "true"
                                                     : "false");
        return true;
    default:
        return fail_unsupported(error, "JSONB elements of kind %u are not supported", kind);
    }
}

static bool put_members(Elements keys, size_t count, size_t depth, Buffer *out, Error *error) {
    Elements values = keys;
    for (size_t i = 0; i < count; i++) {
        unsigned kind;
        Bytes key;
        if (!take(&values, &kind, &key))
            return refuse(error);
    }
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(out, i ? "," : "");
        if (!put_element(&keys, true, depth, out, error))
            return false;
        buffer_append_u8(out, ':');
        if (!put_element(&values, false, depth, out, error))
            return false;
    }
    return true;
}

static bool put_container(Bytes stored, size_t depth, Buffer *out, Error *error) {
    if (depth == LIMIT_STORED_JSON_DEPTH)
        return fail_over_limit(error, "a JSON value is nested deeper than the limit of %zu",
                               LIMIT_STORED_JSON_DEPTH);
    if (stored.size < JSONB_WORD)
        return refuse(error);
    uint64_t header = load_big_endian(stored.data, JSONB_WORD), kind = header >> JSONB_HEADER_SHIFT;
    size_t count = kind == JSONB_SCALAR ? 1 : header & 0x1fffffff;
    size_t start = JSONB_WORD + JSONB_WORD * count * (kind == JSONB_OBJECT ? 2 : 1);
    Elements elements = {stored.data + JSONB_WORD};
    if (!bytes_slice(stored, start, stored.size - start, &elements.rest))
        return refuse(error);
    if (kind == JSONB_SCALAR)
        return put_element(&elements, false, depth, out, error);
    if (kind != JSONB_OBJECT && kind != JSONB_ARRAY)
        return refuse(error);
    buffer_append_u8(out, kind == JSONB_OBJECT ? '{' : '[');
    if (kind == JSONB_OBJECT && !put_members(elements, count, depth, out, error))
        return false;
    for (size_t i = 0; kind == JSONB_ARRAY && i < count; i++) {
        buffer_append_text(out, i ? "," : "");
        if (!put_element(&elements, false, depth, out, error))
            return false;
    }
    buffer_append_u8(out, kind == JSONB_OBJECT ? '}' : ']');
    return true;
}

bool jsonb_to_text(Bytes stored, Buffer *out, Error *error) {
    return put_container(stored, 0, out, error) && buffer_check(out, error);
}
