// Turns the likes of INTEGER, DECIMAL(10,2), FLOAT[3] and TEXT[] into Lance's logical types.
#include "upkeep/create/parts.h"

#include "columnar/type.h"
#include "util/text.h"

#include <inttypes.h>

enum {
    DIGITS_IN_128_BITS = 38,
    DIGITS_IN_256_BITS = 76
};

static const struct {
    const char *word;
    const char *logical_type;
} synonyms[] = {
    {"integer", "int64"},
    {"int", "int64"},
    {"bigint", "int64"},
    {"smallint", "int16"},
    {"real", "double"},
    {"float16", "halffloat"},
    {"float32", "float"},
    {"float64", "double"},
    {"text", "string"},
    {"varchar", "string"},
    {"char", "string"},
    {"uuid", "string"}, // Lance cannot flush a key of a fixed-size binary type
    {"json", "json"},
    {"blob", "binary"},
    {"boolean", "bool"},
    {"date", "date32:day"},
    {"time", "time64:us"},
    {"datetime", "timestamp:us:-"},
    {"timestamp", "timestamp:us:-"},
    {"timestamptz", "timestamp:us:UTC"},
};

static bool parse_decimal(Tokens *tokens, const char **logical_type, Error *error) {
    uint64_t precision, scale = 0;
    if (!tokens_take_sign(tokens, '('))
        return fail_at(tokens, tokens->at, error,
                       "a decimal needs its digits, as in DECIMAL(10,2)");
    if (!tokens_expect_number(tokens, 1, DIGITS_IN_256_BITS, &precision, error) ||
        (tokens_take_sign(tokens, ',') &&
         !tokens_expect_number(tokens, 0, precision, &scale, error)) ||
        !tokens_expect_sign(tokens, ')', error))
        return false;
    *logical_type = arena_printf(tokens->arena, "decimal:%d:%" PRIu64 ":%" PRIu64,
                                 precision <= DIGITS_IN_128_BITS ? 128 : 256, precision, scale);
    return *logical_type || fail_no_memory(error);
}

// The name of a time zone keeps its case.
static char *lance_spelling(Bytes word, Arena *arena) {
    char *text = arena_copy(arena, word);
    size_t colons = 0;
    for (char *at = text; at && *at && colons < 2; colons += *at++ == ':')
        if (*at >= 'A' && *at <= 'Z')
            *at += 'a' - 'A';
    return text;
}

// Lance's names for lists, structs and the like need child fields, which no name can give.
static bool is_complete(const char *logical_type) {
    Type type, item;
    type_parse(logical_type, &type, &item);
    if (type.kind == TYPE_STRING || type.kind == TYPE_BINARY)
        return text_ends_with(logical_type, type.kind == TYPE_STRING ? "string" : "binary");
    if (type.kind == TYPE_DECIMAL && type.scale > type.precision)
        return false;
    return !text_starts_with(logical_type, "dict:") &&
           (type.kind == TYPE_BOOL || type.width > 0 ||
            (type.kind == TYPE_FIXED_LIST && type_is_number(&item)));
}

static bool has_dimension(Tokens ahead) {
    return tokens_take_sign(&ahead, '[') && !tokens_take_sign(&ahead, ']');
}

static bool parse_name(Tokens *tokens, const char **logical_type, Error *error) {
    const char *start = tokens->at;
    Bytes word = tokens_take_type_word(tokens);
    uint64_t ignored_length;
    if (text_is_word(word, "decimal") || text_is_word(word, "numeric"))
        return parse_decimal(tokens, logical_type, error);
    if (text_is_word(word, "double"))
        tokens_take_keyword(tokens, "precision");
    if ((text_is_word(word, "varchar") || text_is_word(word, "char")) &&
        tokens_take_sign(tokens, '(') &&
        !(tokens_expect_number(tokens, 1, INT32_MAX, &ignored_length, error) &&
          tokens_expect_sign(tokens, ')', error)))
        return false;
    // As in SQLite, FLOAT has 64 bits. FLOAT[n] is an embedding, whose items have 32.
    if (text_is_word(word, "float") && !has_dimension(*tokens)) {
        *logical_type = "double";
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(synonyms); i++) {
        *logical_type = synonyms[i].logical_type;
        if (text_is_word(word, synonyms[i].word))
            return true;
    }
    *logical_type = lance_spelling(word, tokens->arena);
    if (!*logical_type)
        return fail_no_memory(error);
    return is_complete(*logical_type) ||
           fail_at(tokens, start, error,
                   "expected a type: INTEGER, REAL, TEXT, BLOB, BOOLEAN, DATE, TIMESTAMP, "
                   "DECIMAL(p,s), JSON, FLOAT[n], TYPE[], or one of Lance's such as int32");
}

static bool parse_dimension(Tokens *tokens, const char *start, ColumnType *type, Error *error) {
    Type item, ignored;
    uint64_t dimension;
    type_parse(type->logical_type, &item, &ignored);
    if (type->list_depth || !type_is_number(&item))
        return fail_at(tokens, start, error,
                       "only a list of numbers can have a fixed size; leave the brackets empty");
    if (!tokens_expect_number(tokens, 1, LIMIT_FIXED_ROW_BYTES / item.width, &dimension, error))
        return false;
    type->logical_type =
        arena_printf(tokens->arena, "fixed_size_list:%s:%" PRIu64, type->logical_type, dimension);
    return type->logical_type ? tokens_expect_sign(tokens, ']', error) : fail_no_memory(error);
}

bool column_type_parse(Tokens *tokens, ColumnType *type, Error *error) {
    const char *start = tokens->at;
    *type = (ColumnType){0};
    if (!parse_name(tokens, &type->logical_type, error))
        return false;
    while (tokens_take_sign(tokens, '[')) {
        if (tokens_take_sign(tokens, ']'))
            type->list_depth++;
        else if (!parse_dimension(tokens, start, type, error))
            return false;
    }
    return type->list_depth < LIMIT_SCHEMA_DEPTH ||
           fail_at(tokens, start, error, "lists nest deeper than the schema depth limit of %zu",
                   LIMIT_SCHEMA_DEPTH);
}
