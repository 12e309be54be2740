// JSON text straight into a column that takes it, with no tree between and no number rounded on the
// way.
#include "columnar/value/jsonb.h"
#include "columnar/value/parts.h"

#include <stdio.h>

// The parser descends only where the type does.
_Static_assert(LIMIT_SCHEMA_DEPTH < LIMIT_JSON_DEPTH, "the schema bounds the depth of JSON");

typedef struct {
    const Field *field;
    size_t index; // in a list; SIZE_MAX for a member of a struct
} Step;

typedef struct {
    JsonReader json;
    bool nullable; // at the top level
    Buffer binary; // the bytes of a string of hex digits, or a document as Lance stores it
    Buffer document;
    size_t null_bytes;
    Step *path; // after a failure, it leads to the place
    size_t depth;
} Parser;

static bool parse_value(Parser *parser, Column *column, Error *error);

static bool refuse_item(const Value *value, Error *error) {
    char room[VALUE_SHOWN_SIZE];
    return !error_ends_query(error) && fail_within(error, "%s", value_show(value, room));
}

static bool append_null(Parser *parser, Column *column, Error *error) {
    size_t before = column_memory(column);
    if (!scalar_append_null(column, column->field->nullable, error))
        return refuse_item(&(Value){VALUE_NULL}, error);
    parser->null_bytes += column_memory(column) - before;
    return parser->null_bytes <= LIMIT_JSON_NULL_BYTES ||
           fail_over_limit(error, "the nulls of one value pass the limit of %zu MiB",
                           LIMIT_JSON_NULL_BYTES / MIB);
}

static bool append_hex(Parser *parser, Column *column, Bytes digits, Error *error) {
    static const char expected[] = "expected a string with two hex digits for each byte";
    if (digits.size % 2)
        return fail(error, expected);
    size_t size = digits.size / 2;
    buffer_truncate(&parser->binary, 0);
    uint8_t *bytes = buffer_extend(&parser->binary, size);
    if (!bytes)
        return fail_no_memory(error);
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
    if (!json_take_string(&parser->json, &value.bytes, error))
        return false;
    if (field_is_binary(column->field))
        return append_hex(parser, column, value.bytes, error);
    return scalar_append(column, &value, error) || refuse_item(&value, error);
}

static bool append_word(Column *column, const Value *word, Error *error) {
    const Type *type = &column->field->type;
    if (type->kind == TYPE_DATE || type->kind == TYPE_TIME || type->kind == TYPE_TIMESTAMP)
        return scalar_append_integer(column, word, error);
    Numeral numeral;
    if (field_is_binary(column->field) ||
        (type->kind == TYPE_STRING && !numeral_parse(word->bytes, &numeral)))
        return fail(error, "expected a string in double quotes");
    return scalar_append(column, word, error);
}

static bool parse_pair(Parser *parser, Column *pair, Error *error);

static bool parse_child(Parser *parser, Column *parent, size_t child, size_t index, Error *error) {
    Column *column = &parent->children[child];
    parser->path[parser->depth++] = (Step){column->field, index};
    if (!(parent->field->storage == STORAGE_MAP ? parse_pair : parse_value)(parser, column, error))
        return false;
    parser->depth--;
    return true;
}

static bool parse_items(Parser *parser, Column *column, Error *error) {
    size_t count = 0;
    if (!json_take(&parser->json, ']')) {
        do {
            if (!parse_child(parser, column, 0, count++, error))
                return false;
        } while (json_take(&parser->json, ','));
        if (!json_take(&parser->json, ']'))
            return json_refuse(&parser->json, "a comma or ]", error);
    }
    const Type *type = &column->field->type;
    if (type->kind == TYPE_FIXED_LIST && count != type->dimension)
        return fail(error, "expected %u items, not %zu", type->dimension, count);
    return column_close_nested(column, error);
}

static bool parse_member(Parser *parser, Column *column, Error *error) {
    Value name = {VALUE_TEXT};
    char room[VALUE_SHOWN_SIZE];
    if (!json_take(&parser->json, '"'))
        return json_refuse(&parser->json, "a name in double quotes", error);
    if (!json_take_string(&parser->json, &name.bytes, error))
        return false;
    const Field *member = field_find_member(column->field, name.bytes);
    if (!member)
        return fail(error, "the struct has no member %s", value_show(&name, room));
    Column *child = &column->children[member - column->field->children];
    if (child->length > column->length)
        return fail(error, "the member %s is given twice", value_show(&name, room));
    if (!json_take(&parser->json, ':'))
        return json_refuse(&parser->json, "a colon", error);
    return parse_child(parser, column, (size_t)(child - column->children), SIZE_MAX, error);
}

static bool parse_members(Parser *parser, Column *column, Error *error) {
    if (!json_take(&parser->json, '}')) {
        do {
            if (!parse_member(parser, column, error))
                return false;
        } while (json_take(&parser->json, ','));
        if (!json_take(&parser->json, '}'))
            return json_refuse(&parser->json, "a comma or }", error);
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
    return (column->field->storage != STORAGE_PACKED ||
            packed_check_members(column, column->length, error)) &&
           column_close_nested(column, error);
}

// An entry of a map is an array of its key and its value.
static bool parse_pair(Parser *parser, Column *pair, Error *error) {
    for (size_t i = 0; i < 2; i++) {
        if (!json_take(&parser->json, i ? ',' : '['))
            return json_refuse(&parser->json, "a pair such as [key, value]", error);
        if (!parse_child(parser, pair, i, i, error))
            return false;
    }
    return (json_take(&parser->json, ']') || json_refuse(&parser->json, "]", error)) &&
           column_close_nested(pair, error);
}

// An object stands for a map too, where its names can be keys.
static bool parse_entries(Parser *parser, Column *map, Error *error) {
    Column *pair = map->children;
    if (json_take(&parser->json, '}'))
        return column_close_nested(map, error);
    do {
        if (json_peek(&parser->json) != '"')
            return json_refuse(&parser->json, "a name in double quotes", error);
        if (!parse_child(parser, pair, 0, SIZE_MAX, error) ||
            !(json_take(&parser->json, ':') || json_refuse(&parser->json, "a colon", error)) ||
            !parse_child(parser, pair, 1, SIZE_MAX, error) || !column_close_nested(pair, error))
            return false;
    } while (json_take(&parser->json, ','));
    return (json_take(&parser->json, '}') || json_refuse(&parser->json, "a comma or }", error)) &&
           column_close_nested(map, error);
}

// The column gets the text that a file will give back.
static bool parse_document(Parser *parser, Column *column, Error *error) {
    buffer_truncate(&parser->binary, 0);
    buffer_truncate(&parser->document, 0);
    return jsonb_take(&parser->json, &parser->binary, error) &&
           jsonb_to_text(buffer_bytes(&parser->binary), &parser->document, error) &&
           column_append_bytes(column, buffer_bytes(&parser->document), error);
}

static bool parse_value(Parser *parser, Column *column, Error *error) {
    const Field *field = column->field;
    bool may_be_null = parser->depth && field->nullable && json_peek(&parser->json) == 'n';
    if (field->storage == STORAGE_JSON && !may_be_null)
        return parse_document(parser, column, error);
    if (field->storage == STORAGE_MAP && json_take(&parser->json, '{'))
        return parse_entries(parser, column, error);
    if (json_take_null(&parser->json))
        return parser->depth ? append_null(parser, column, error)
                             : scalar_append_null(column, parser->nullable, error);
    TypeKind kind = column->field->type.kind;
    if (kind == TYPE_STRUCT)
        return json_take(&parser->json, '{') ? parse_members(parser, column, error)
                                             : json_refuse(&parser->json, "an object", error);
    if (kind == TYPE_LIST || kind == TYPE_FIXED_LIST)
        return json_take(&parser->json, '[') ? parse_items(parser, column, error)
                                             : json_refuse(&parser->json, "an array", error);
    if (json_take(&parser->json, '"'))
        return parse_string(parser, column, error);
    Value word = value_of_text(json_take_word(&parser->json));
    if (word.bytes.size == 0)
        return json_refuse(&parser->json, "a single value", error);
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
    Parser parser = {{text}, nullable, .path = path};
    bool parsed = parse_value(&parser, column, error) &&
                  (json_peek(&parser.json) < 0 || json_refuse(&parser.json, "nothing more", error));
    if (!parsed && parser.depth && !error_ends_query(error))
        name_place(&parser, error);
    buffer_free(&parser.json.decoded);
    buffer_free(&parser.binary);
    buffer_free(&parser.document);
    return parsed;
}
