// JSON text straight into a nested column. Jansson cannot do this: it refuses integers over int64
// and turns every other number into a double, which loses decimals and rounds narrow floats twice.
// It would also allocate for each item of an embedding.
#include "columnar/value/parts.h"
#include "util/json_members.h"
#include "util/text.h"

#include <stdio.h>

// The parser descends only where the type does.
_Static_assert(LIMIT_SCHEMA_DEPTH < LIMIT_JSON_DEPTH, "the schema bounds the depth of JSON");

typedef struct {
    const Field *field;
    size_t index; // in a list; SIZE_MAX for a member of a struct
} Step;

typedef struct {
    Bytes text;
    bool nullable; // at the top level
    size_t at;
    Buffer decoded; // of a string with escapes, or of hex digits
    size_t null_bytes;
    Step *path; // after a failure, it leads to the place
    size_t depth;
} Parser;

static bool parse_value(Parser *parser, Column *column, Error *error);

// The next byte after any space, or -1 at the end.
static inline int peek(Parser *parser) {
    while (parser->at < parser->text.size && is_space(parser->text.data[parser->at]))
        parser->at++;
    return parser->at < parser->text.size ? parser->text.data[parser->at] : -1;
}

static inline bool take(Parser *parser, char character) {
    if (peek(parser) != character)
        return false;
    parser->at++;
    return true;
}

static bool refuse_syntax(const Parser *parser, const char *expected, Error *error) {
    if (parser->at >= parser->text.size)
        return fail(error, "expected %s at the end of the JSON", expected);
    return fail(error, "expected %s at byte %zu of the JSON", expected, parser->at + 1);
}

static bool refuse_item(const Value *value, Error *error) {
    char room[VALUE_SHOWN_SIZE];
    return !error_ends_query(error) && fail_within(error, "%s", value_show(value, room));
}

// After the opening quote. The result lasts until the next string.
static bool take_string(Parser *parser, Bytes *string, Error *error) {
    const uint8_t *text = parser->text.data;
    buffer_truncate(&parser->decoded, 0);
    for (bool escaped = false;; escaped = true) {
        size_t start = parser->at, end = start;
        while (end < parser->text.size && text[end] >= ' ' && text[end] != '"' && text[end] != '\\')
            end++;
        parser->at = end;
        if (end == parser->text.size || text[end] < ' ')
            return refuse_syntax(parser, "a closing quote", error);
        if (escaped || text[end] == '\\')
            buffer_append(&parser->decoded, text + start, end - start);
        if (text[end] == '"') {
            parser->at++;
            *string = escaped ? buffer_bytes(&parser->decoded) : (Bytes){text + start, end - start};
            return buffer_check(&parser->decoded, error);
        }
        if (!json_take_escape(parser->text, &parser->at, &parser->decoded))
            return refuse_syntax(parser, "a valid escape", error);
    }
}

static inline bool is_in_word(uint8_t character) {
    uint8_t letter = character | 0x20;
    return is_digit(character) || character == '.' || character == '-' || character == '+' ||
           (letter >= 'a' && letter <= 'z');
}

// A number, true, false or null. Python's NaN and Infinity pass too.
static Bytes take_word(Parser *parser) {
    size_t start = parser->at, end = start;
    while (end < parser->text.size && is_in_word(parser->text.data[end]))
        end += parser->text.size - end >= 8 && are_eight_digits(parser->text.data + end) ? 8 : 1;
    parser->at = end;
    return (Bytes){parser->text.data + start, end - start};
}

static bool append_null(Parser *parser, Column *column, Error *error) {
    size_t before = column_memory(column);
    if (!scalar_append_null(column, column->field->nullable, error))
        return refuse_item(&(Value){VALUE_NULL}, error);
    parser->null_bytes += column_memory(column) - before;
    return parser->null_bytes <= LIMIT_JSON_NULL_BYTES ||
           fail(error, "the nulls of one value pass the limit of %zu MiB",
                LIMIT_JSON_NULL_BYTES / MIB);
}

static bool is_binary(const Type *type) {
    return type->kind == TYPE_BINARY || type->kind == TYPE_FIXED_BINARY;
}

static bool append_hex(Parser *parser, Column *column, Bytes digits, Error *error) {
    static const char expected[] = "expected a string with two hex digits for each byte";
    if (digits.size % 2)
        return fail(error, expected);
    // The digits may lie in `decoded` themselves, so the bytes go after them.
    size_t size = digits.size / 2;
    bool inside = digits.data == parser->decoded.data;
    uint8_t *bytes = buffer_extend(&parser->decoded, size);
    if (!bytes)
        return fail_no_memory(error);
    if (inside)
        digits.data = parser->decoded.data;
    for (size_t i = 0; i < size; i++) {
        int high = hex_value(digits.data[2 * i]), low = hex_value(digits.data[2 * i + 1]);
        if (high < 0 || low < 0)
            return fail(error, expected);
        bytes[i] = (uint8_t)(high * 16 + low);
    }
    return scalar_append(column, &(Value){VALUE_BLOB, .bytes = {bytes, size}}, error);
}

static bool parse_string(Parser *parser, Column *column, Error *error) {
    Value value = {VALUE_TEXT};
    if (!take_string(parser, &value.bytes, error))
        return false;
    if (is_binary(&column->field->type))
        return append_hex(parser, column, value.bytes, error);
    return scalar_append(column, &value, error) || refuse_item(&value, error);
}

static bool append_word(Column *column, const Value *word, Error *error) {
    const Type *type = &column->field->type;
    if (type->kind == TYPE_DATE || type->kind == TYPE_TIME || type->kind == TYPE_TIMESTAMP)
        return scalar_append_integer(column, word, error);
    Numeral numeral;
    if (is_binary(type) || (type->kind == TYPE_STRING && !numeral_parse(word->bytes, &numeral)))
        return fail(error, "expected a string in double quotes");
    return scalar_append(column, word, error);
}

static bool parse_child(Parser *parser, Column *child, size_t index, Error *error) {
    parser->path[parser->depth++] = (Step){child->field, index};
    if (!parse_value(parser, child, error))
        return false;
    parser->depth--;
    return true;
}

static bool parse_items(Parser *parser, Column *column, Error *error) {
    size_t count = 0;
    if (!take(parser, ']')) {
        do {
            if (!parse_child(parser, column->children, count++, error))
                return false;
        } while (take(parser, ','));
        if (!take(parser, ']'))
            return refuse_syntax(parser, "a comma or ]", error);
    }
    const Type *type = &column->field->type;
    if (type->kind == TYPE_FIXED_LIST && count != type->dimension)
        return fail(error, "expected %u items, not %zu", type->dimension, count);
    return column_close_nested(column, error);
}

static bool parse_member(Parser *parser, Column *column, Error *error) {
    Value name = {VALUE_TEXT};
    char room[VALUE_SHOWN_SIZE];
    if (!take(parser, '"'))
        return refuse_syntax(parser, "a name in double quotes", error);
    if (!take_string(parser, &name.bytes, error))
        return false;
    const Field *member = field_find_member(column->field, name.bytes);
    if (!member)
        return fail(error, "the struct has no member %s", value_show(&name, room));
    Column *child = &column->children[member - column->field->children];
    if (child->length > column->length)
        return fail(error, "the member %s is given twice", value_show(&name, room));
    if (!take(parser, ':'))
        return refuse_syntax(parser, "a colon", error);
    return parse_child(parser, child, SIZE_MAX, error);
}

static bool parse_members(Parser *parser, Column *column, Error *error) {
    if (!take(parser, '}')) {
        do {
            if (!parse_member(parser, column, error))
                return false;
        } while (take(parser, ','));
        if (!take(parser, '}'))
            return refuse_syntax(parser, "a comma or }", error);
    }
    for (size_t i = 0; i < column->field->child_count; i++) {
        Column *child = &column->children[i];
        if (child->length > column->length)
            continue;
        if (!child->field->nullable)
            return fail(error, "the member '%s' is missing and not nullable", child->field->name);
        if (!append_null(parser, child, error))
            return false;
    }
    return column_close_nested(column, error);
}

static bool take_null(Parser *parser) {
    Bytes word;
    if (peek(parser) != 'n' || !bytes_slice(parser->text, parser->at, 4, &word) ||
        !bytes_equal(word, bytes_of_text("null")))
        return false;
    parser->at += word.size;
    return true;
}

static bool parse_value(Parser *parser, Column *column, Error *error) {
    if (take_null(parser))
        return parser->depth ? append_null(parser, column, error)
                             : scalar_append_null(column, parser->nullable, error);
    TypeKind kind = column->field->type.kind;
    if (kind == TYPE_STRUCT)
        return take(parser, '{') ? parse_members(parser, column, error)
                                 : refuse_syntax(parser, "an object", error);
    if (kind == TYPE_LIST || kind == TYPE_FIXED_LIST)
        return take(parser, '[') ? parse_items(parser, column, error)
                                 : refuse_syntax(parser, "an array", error);
    if (take(parser, '"'))
        return parse_string(parser, column, error);
    Value word = value_of_text(take_word(parser));
    if (word.bytes.size == 0)
        return refuse_syntax(parser, "a single value", error);
    return append_word(column, &word, error) || refuse_item(&word, error);
}

static void name_place(const Parser *parser, Error *error) {
    char path[VALUE_SHOWN_SIZE] = "$";
    for (size_t i = 0; i < parser->depth; i++) {
        size_t used = strlen(path);
        if (parser->path[i].index == SIZE_MAX)
            snprintf(path + used, sizeof path - used, ".%s", parser->path[i].field->name);
        else
            snprintf(path + used, sizeof path - used, "[%zu]", parser->path[i].index);
    }
    // A long path may have been cut inside a character.
    for (size_t size = strlen(path); size && !text_is_utf8(bytes_of_text(path));)
        path[--size] = 0;
    error_write_prefix(error, "at %s (%s)", path,
                       parser->path[parser->depth - 1].field->logical_type);
}

bool value_json_append(Column *column, Bytes text, bool nullable, Error *error) {
    Step path[LIMIT_JSON_DEPTH];
    Parser parser = {text, nullable, .path = path};
    bool parsed = parse_value(&parser, column, error) &&
                  (peek(&parser) < 0 || refuse_syntax(&parser, "nothing more", error));
    if (!parsed && parser.depth && !error_ends_query(error))
        name_place(&parser, error);
    buffer_free(&parser.decoded);
    return parsed;
}
