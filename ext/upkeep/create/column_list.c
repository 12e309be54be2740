// Builds the fields of a new table from a column list.
#include "upkeep/create/parts.h"

#include "columnar/key_set.h"
#include "memwal/wal/schema.h"
#include "util/text.h"

#include <strings.h>

// The values of a field's obsolete `encoding`, which Lance still writes.
enum {
    ENCODING_PLAIN = 1,
    ENCODING_VARIABLE = 2
};

typedef struct {
    char *name;
    const char *at;
} KeyMember;

typedef struct {
    Tokens tokens;
    VECTOR(Pb__Field *) fields;  // depth first
    VECTOR(Pb__Field *) columns; // numbered like `names`
    KeySet names;                // in lower case, since SQLite ignores case
    VECTOR(KeyMember) key;
    Buffer folded;
} Parser;

static bool fold(Parser *parser, const char *name, Error *error) {
    buffer_truncate(&parser->folded, 0);
    for (; *name; name++)
        buffer_append_u8(&parser->folded,
                         (uint8_t)(*name >= 'A' && *name <= 'Z' ? *name | 0x20 : *name));
    return buffer_check(&parser->folded, error);
}

bool column_name_check(const Tokens *tokens, const char *at, const char *name, Error *error) {
    if (strpbrk(name, ".`"))
        return fail_at(tokens, at, error, "Lance allows no dot or backquote in a column's name");
    return !column_name_is_reserved(name) ||
           fail_at(tokens, at, error, "the column name '%s' is reserved", name);
}

static bool check_name(Parser *parser, const char *name, const char *at, Error *error) {
    const Tokens *tokens = &parser->tokens;
    size_t number;
    return column_name_check(tokens, at, name, error) && fold(parser, name, error) &&
           key_set_add(&parser->names, buffer_bytes(&parser->folded), &number, error) &&
           (number == parser->columns.count ||
            fail_at(tokens, at, error, "there is a column named '%s' already", name));
}

// Lance knows JSON by these, and not by the logical type alone. They are never changed.
static void mark_as_json(Pb__Field *field) {
    static Pb__Entry name = {PROTOBUF_C_MESSAGE_INIT(&pb__entry__descriptor),
                             "ARROW:extension:name",
                             true,
                             {sizeof "lance.json" - 1, (uint8_t *)"lance.json"}};
    static Pb__Entry options = {PROTOBUF_C_MESSAGE_INIT(&pb__entry__descriptor),
                                "ARROW:extension:metadata"};
    static Pb__Entry *entries[] = {&name, &options};
    field->metadata = entries;
    field->n_metadata = COUNT_OF(entries);
    field->encoding = ENCODING_VARIABLE;
}

static Pb__Field *add_field(Parser *parser, char *name, int32_t parent, const char *logical_type) {
    Pb__Field *field = ARENA_ARRAY(parser->tokens.arena, Pb__Field, 1);
    if (!field || !VECTOR_APPEND(&parser->fields, field))
        return NULL;
    Type type, item;
    type_parse(logical_type, &type, &item);
    pb__field__init(field);
    field->name = name;
    field->logical_type = (char *)logical_type;
    field->has_id = field->has_parent_id = field->has_nullable = field->has_encoding = true;
    field->id = (int32_t)parser->fields.count - 1;
    field->parent_id = parent;
    field->nullable = true;
    field->encoding =
        type.kind == TYPE_STRING || type.kind == TYPE_BINARY ? ENCODING_VARIABLE : ENCODING_PLAIN;
    if (strcmp(logical_type, "json") == 0)
        mark_as_json(field);
    return field;
}

static bool add_column(Parser *parser, char *name, ColumnType type, Error *error) {
    if (parser->fields.count + type.list_depth >= LIMIT_SCHEMA_FIELDS)
        return fail_over_limit(error, "over the limit of %zu fields", LIMIT_SCHEMA_FIELDS);
    int32_t parent = -1;
    for (size_t depth = 0; depth <= type.list_depth; depth++) {
        Pb__Field *field = add_field(parser, depth ? "item" : name, parent,
                                     depth < type.list_depth ? "list" : type.logical_type);
        if (!field || (depth == 0 && !VECTOR_APPEND(&parser->columns, field)))
            return fail_no_memory(error);
        parent = field->id;
    }
    return true;
}

// The word PRIMARY, at `at`, has been taken.
static bool start_key(Parser *parser, const char *at, Error *error) {
    if (parser->key.count)
        return fail_at(
            &parser->tokens, at, error,
            "there is a primary key already; write PRIMARY KEY (a, b) for one of several "
            "columns");
    return tokens_expect_keyword(&parser->tokens, "key", error);
}

static bool parse_key_list(Parser *parser, Error *error) {
    Tokens *tokens = &parser->tokens;
    if (!tokens_expect_sign(tokens, '(', error))
        return false;
    do {
        KeyMember member = {.at = tokens->at};
        if (!tokens_expect_name(tokens, &member.name, error))
            return false;
        if (!VECTOR_APPEND(&parser->key, member))
            return fail_no_memory(error);
    } while (tokens_take_sign(tokens, ','));
    return tokens_expect_sign(tokens, ')', error);
}

static bool parse_constraints(Parser *parser, KeyMember column, Error *error) {
    Tokens *tokens = &parser->tokens;
    Pb__Field *field = parser->columns.items[parser->columns.count - 1];
    while (*tokens->at && *tokens->at != ',') {
        const char *at = tokens->at;
        if (tokens_take_keyword(tokens, "not")) {
            field->nullable = false;
            if (!tokens_expect_keyword(tokens, "null", error))
                return false;
        } else if (tokens_take_keyword(tokens, "primary")) {
            if (!start_key(parser, at, error))
                return false;
            if (!VECTOR_APPEND(&parser->key, column))
                return fail_no_memory(error);
        } else if (!tokens_take_keyword(tokens, "null")) {
            return fail_at(
                tokens, at, error,
                "expected NOT NULL, PRIMARY KEY or a comma; Lance has no defaults and no "
                "other constraints");
        }
    }
    return true;
}

static bool parse_item(Parser *parser, Error *error) {
    Tokens *tokens = &parser->tokens;
    KeyMember column = {.at = tokens->at};
    ColumnType type;
    if (tokens_take_keyword(tokens, "primary"))
        return start_key(parser, column.at, error) && parse_key_list(parser, error);
    return tokens_expect_name(tokens, &column.name, error) &&
           check_name(parser, column.name, column.at, error) &&
           column_type_parse(tokens, &type, error) &&
           add_column(parser, column.name, type, error) && parse_constraints(parser, column, error);
}

static bool mark_key_member(Parser *parser, size_t index, Error *error) {
    KeyMember member = parser->key.items[index];
    if (!fold(parser, member.name, error))
        return false;
    size_t number = key_set_find(&parser->names, buffer_bytes(&parser->folded));
    if (number >= parser->columns.count)
        return fail_at(&parser->tokens, member.at, error, "there is no column '%s'", member.name);
    Pb__Field *field = parser->columns.items[number];
    if (field->primary_key)
        return fail_at(&parser->tokens, member.at, error, "'%s' is in the key twice", member.name);
    return field_join_key(field, parser->key.count > 1 ? index + 1 : 0, parser->tokens.arena,
                          error);
}

static bool expect_end(const Tokens *tokens, Error *error) {
    return !*tokens->at || fail_at(tokens, tokens->at, error, "expected a comma");
}

static bool parse_list(Parser *parser, Schema *schema, Error *error) {
    do {
        if (!parse_item(parser, error))
            return false;
    } while (tokens_take_sign(&parser->tokens, ','));
    if (!expect_end(&parser->tokens, error))
        return false;
    for (size_t i = 0; i < parser->key.count; i++)
        if (!mark_key_member(parser, i, error))
            return false;
    size_t count = parser->fields.count;
    Pb__Field **messages = ARENA_ARRAY(parser->tokens.arena, Pb__Field *, count);
    if (!messages)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++)
        messages[i] = parser->fields.items[i];
    return schema_build(messages, count, NULL, 0, parser->tokens.arena, schema, error);
}

bool column_list_take(Tokens *tokens, Schema *schema, Error *error) {
    Parser parser = {*tokens};
    bool ok = parse_list(&parser, schema, error);
    *tokens = parser.tokens;
    VECTOR_FREE(&parser.fields);
    VECTOR_FREE(&parser.columns);
    VECTOR_FREE(&parser.key);
    key_set_free(&parser.names);
    buffer_free(&parser.folded);
    return ok;
}

bool column_list_parse(const char *text, Arena *arena, Schema *schema, Error *error) {
    Tokens tokens = tokens_start(text, arena);
    return (text_is_utf8(bytes_of_text(text)) ? column_list_take(&tokens, schema, error)
                                              : fail(error, "it is not UTF-8")) ||
           fail_within(error, "in the column list");
}

const Field *column_named(const Schema *schema, Bytes name) {
    const Field *found = NULL;
    size_t alike = 0;
    for (const Field *each = schema->fields; each < schema->fields + schema->field_count; each++) {
        if (strlen(each->name) != name.size ||
            (name.size && strncasecmp(each->name, (const char *)name.data, name.size) != 0))
            continue;
        if (bytes_equal(bytes_of_text(each->name), name))
            return each;
        found = each;
        alike++;
    }
    return alike == 1 ? found : NULL;
}

bool column_find(const Schema *schema, const char *name, const Field **field, Error *error) {
    *field = column_named(schema, bytes_of_text(name));
    return *field || fail(error, "there is no column '%s'", name);
}

bool column_names_parse(const char *text, const Schema *schema, Arena *arena, const Field ***fields,
                        size_t *count, Error *error) {
    Tokens tokens = tokens_start(text, arena);
    const Field **found = *fields = ARENA_ARRAY(arena, const Field *, schema->field_count + 1);
    if (!found)
        return fail_no_memory(error);
    *count = 1;
    if (column_find(schema, text, found, error))
        return true;
    *count = 0;
    do {
        char *name;
        if (!tokens_expect_name(&tokens, &name, error) ||
            !column_find(schema, name, &found[*count], error))
            return false;
        for (size_t i = 0; i < *count; i++)
            if (found[i] == found[*count])
                return fail(error, "'%s' is named twice", name);
        ++*count;
    } while (tokens_take_sign(&tokens, ','));
    return expect_end(&tokens, error);
}
