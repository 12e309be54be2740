// Turns JSON text into the form in which Lance stores it.
#include "columnar/value/jsonb.h"

#include "columnar/value/parts.h"
#include "util/vector.h"

#include <math.h>

// An element whose bytes are in the output, where its container has yet to put them in order.
typedef struct {
    unsigned kind;
    size_t start, size;
    Bytes key; // of a member: it lies before the value, and `data` is set only for sorting
} Element;

typedef struct {
    JsonReader *json;
    Buffer *out;
    VECTOR(Element) open; // of all the containers that are not closed
    Buffer container;
} Encoder;

static void put_big_endian(uint64_t value, size_t size, Buffer *out) {
    uint8_t *bytes = buffer_extend(out, size);
    for (size_t i = 0; bytes && i < size; i++)
        bytes[i] = (uint8_t)(value >> 8 * (size - 1 - i));
}

// False for one that needs more than 64 bits.
static bool put_integer(Bytes word, Buffer *out) {
    bool negative = word.data[0] == '-';
    uint64_t size;
    if (!text_to_u64((Bytes){word.data + negative, word.size - negative}, &size) ||
        (negative && size > (uint64_t)INT64_MAX + 1))
        return false;
    uint64_t significant = negative ? (size - 1) << 1 : size;
    size_t bytes = size ? 1 : 0;
    while (size && bytes < sizeof size && significant >> 8 * bytes)
        bytes *= 2;
    buffer_append_u8(out, !size ? JSONB_ZERO : negative ? JSONB_SIGNED : JSONB_UNSIGNED);
    put_big_endian(negative ? -size : size, bytes, out);
    return true;
}

static bool is_word(Bytes word, const char *text) {
    return bytes_equal(word, bytes_of_text(text));
}

// Python writes the three words, and Lance takes them.
static bool put_number(Bytes word, Buffer *out) {
    Numeral numeral;
    uint64_t bits = 0;
    if (json_is_number(word) && put_integer(word, out))
        return true;
    if (json_is_number(word) && numeral_parse(word, &numeral))
        bits = float_from_numeral(&numeral, sizeof(double));
    else if (is_word(word, "NaN") || is_word(word, "Infinity") || is_word(word, "-Infinity"))
        bits = float_from_double(word.data[0] == 'N' ? NAN : INFINITY, sizeof(double));
    else
        return false;
    double number = float_to_double(bits, sizeof number);
    if (isfinite(number)) {
        buffer_append_u8(out, JSONB_DOUBLE);
        put_big_endian(bits, sizeof bits, out);
    } else {
        buffer_append_u8(out, isnan(number)         ? JSONB_NAN
                              : word.data[0] == '-' ? JSONB_MINUS_INFINITY
                                                    : JSONB_INFINITY);
    }
    return true;
}

static bool put_word(Encoder *encoder, unsigned *kind, Error *error) {
    size_t start = encoder->json->at;
    Bytes word = json_take_word(encoder->json);
    *kind = is_word(word, "null")    ? JSONB_NULL
            : is_word(word, "true")  ? JSONB_TRUE
            : is_word(word, "false") ? JSONB_FALSE
                                     : JSONB_NUMBER;
    if (*kind != JSONB_NUMBER || put_number(word, encoder->out))
        return true;
    encoder->json->at = start;
    return json_refuse(encoder->json, "a value", error);
}

static bool put_string(Encoder *encoder, size_t *size, Error *error) {
    Bytes string;
    if (!json_take_string(encoder->json, &string, error))
        return false;
    buffer_append(encoder->out, string.data, string.size);
    *size = string.size;
    return text_is_utf8(string) || fail(error, "not valid UTF-8");
}

static int compare_keys(const void *left, const void *right) {
    return bytes_compare(((const Element *)left)->key, ((const Element *)right)->key);
}

static bool sort_members(const Encoder *encoder, Element *members, size_t count, Error *error) {
    for (size_t i = 0; i < count; i++)
        if (members[i].key.size)
            members[i].key.data = encoder->out->data + members[i].start - members[i].key.size;
    qsort(members, count, sizeof *members, compare_keys);
    for (size_t i = 1; i < count; i++) {
        char room[VALUE_SHOWN_SIZE];
        Value key = value_of_text(members[i].key);
        if (bytes_equal(members[i - 1].key, key.bytes))
            return fail(error, "the key %s is given twice", value_show(&key, room));
    }
    return true;
}

// Puts the container of the elements from `first` on in place of their bytes, from `start` on.
static bool close_container(Encoder *encoder, unsigned kind, size_t first, size_t start,
                            Error *error) {
    Buffer *out = encoder->out, *made = &encoder->container;
    size_t count = encoder->open.count - first, keys = kind == JSONB_OBJECT ? count : 0;
    Element *elements = count ? encoder->open.items + first : NULL;
    if (!buffer_check(out, error) || (keys && !sort_members(encoder, elements, keys, error)))
        return false;
    if ((out->size - start + JSONB_WORD * (1 + keys + count)) >> JSONB_ENTRY_SHIFT)
        return fail_over_limit(error, "Lance stores at most 256 MiB in one JSON value");
    buffer_truncate(made, 0);
    put_big_endian((uint64_t)kind << JSONB_HEADER_SHIFT | (kind == JSONB_SCALAR ? 0 : count),
                   JSONB_WORD, made);
    for (size_t i = 0; i < keys; i++)
        put_big_endian(JSONB_STRING << JSONB_ENTRY_SHIFT | elements[i].key.size, JSONB_WORD, made);
    for (size_t i = 0; i < count; i++)
        put_big_endian(elements[i].kind << JSONB_ENTRY_SHIFT | elements[i].size, JSONB_WORD, made);
    for (size_t i = 0; i < keys; i++)
        buffer_append(made, elements[i].key.data, elements[i].key.size);
    for (size_t i = 0; i < count; i++)
        if (elements[i].size)
            buffer_append(made, out->data + elements[i].start, elements[i].size);
    encoder->open.count = first;
    buffer_truncate(out, start);
    buffer_append(out, made->data, made->size);
    return buffer_check(made, error) && buffer_check(out, error);
}

static bool put_element(Encoder *encoder, size_t key_size, size_t depth, Error *error);

static bool put_member(Encoder *encoder, size_t depth, Error *error) {
    size_t key_size;
    if (!json_take(encoder->json, '"'))
        return json_refuse(encoder->json, "a name in double quotes", error);
    return put_string(encoder, &key_size, error) &&
           (json_take(encoder->json, ':') || json_refuse(encoder->json, "a colon", error)) &&
           put_element(encoder, key_size, depth, error);
}

static bool put_container(Encoder *encoder, bool is_object, size_t depth, Error *error) {
    size_t first = encoder->open.count, start = encoder->out->size;
    char closer = is_object ? '}' : ']';
    if (depth == LIMIT_STORED_JSON_DEPTH)
        return fail_over_limit(error, "a JSON value is nested deeper than the limit of %zu",
                               LIMIT_STORED_JSON_DEPTH);
    if (!json_take(encoder->json, closer)) {
        do {
            if (is_object ? !put_member(encoder, depth + 1, error)
                          : !put_element(encoder, 0, depth + 1, error))
                return false;
        } while (json_take(encoder->json, ','));
        if (!json_take(encoder->json, closer))
            return json_refuse(encoder->json, is_object ? "a comma or }" : "a comma or ]", error);
    }
    return close_container(encoder, is_object ? JSONB_OBJECT : JSONB_ARRAY, first, start, error);
}

static bool put_element(Encoder *encoder, size_t key_size, size_t depth, Error *error) {
    Element element = {JSONB_CONTAINER, encoder->out->size, .key = {NULL, key_size}};
    bool ok, is_object = json_take(encoder->json, '{');
    if (is_object || json_take(encoder->json, '[')) {
        ok = put_container(encoder, is_object, depth, error);
    } else if (json_take(encoder->json, '"')) {
        element.kind = JSONB_STRING;
        ok = put_string(encoder, &element.size, error);
    } else {
        ok = put_word(encoder, &element.kind, error);
    }
    element.size = encoder->out->size - element.start;
    return ok && (VECTOR_APPEND(&encoder->open, element) || fail_no_memory(error));
}

static bool put_document(Encoder *encoder, Error *error) {
    size_t start = encoder->out->size;
    encoder->open.count = 0;
    return put_element(encoder, 0, 0, error) &&
           (encoder->open.items[0].kind == JSONB_CONTAINER ||
            close_container(encoder, JSONB_SCALAR, 0, start, error));
}

bool jsonb_take(JsonReader *reader, Buffer *out, Error *error) {
    Encoder encoder = {reader, out};
    bool ok = put_document(&encoder, error);
    VECTOR_FREE(&encoder.open);
    buffer_free(&encoder.container);
    return ok;
}

bool jsonb_from_text(Bytes text, Buffer *out, Error *error) {
    JsonReader reader = {text};
    bool ok = jsonb_take(&reader, out, error) &&
              (json_peek(&reader) < 0 || json_refuse(&reader, "nothing more", error));
    buffer_free(&reader.decoded);
    return ok;
}

bool jsonb_from_column(const Column *texts, Column *stored, Error *error) {
    static const Field binary = {"json", "json", .nullable = true, {TYPE_BINARY, .large = true}};
    Buffer value = {0};
    bool ok = column_init(stored, &binary, error);
    for (size_t i = 0; ok && i < texts->length; i++) {
        buffer_truncate(&value, 0);
        ok = column_is_null(texts, i)
                 ? column_append_nulls(stored, 1, error)
                 : jsonb_from_text(column_bytes(texts, i), &value, error) &&
                       column_append_bytes(stored, buffer_bytes(&value), error);
    }
    buffer_free(&value);
    return ok;
}
