// Parses Lance's strings for types.
#include "columnar/type.h"

#include "util/text.h"

typedef struct {
    const char *name;
    Type type;
} NamedType;

static const NamedType named_types[] = {
    {"null", {TYPE_NULL}},
    {"bool", {TYPE_BOOL}},
    {"int8", {TYPE_INT, 1}},
    {"int16", {TYPE_INT, 2}},
    {"int32", {TYPE_INT, 4}},
    {"int64", {TYPE_INT, 8}},
    {"uint8", {TYPE_UINT, 1}},
    {"uint16", {TYPE_UINT, 2}},
    {"uint32", {TYPE_UINT, 4}},
    {"uint64", {TYPE_UINT, 8}},
    {"halffloat", {TYPE_FLOAT, 2}},
    {"float", {TYPE_FLOAT, 4}},
    {"double", {TYPE_FLOAT, 8}},
    {"string", {TYPE_STRING}},
    {"large_string", {TYPE_STRING, .large = true}},
    {"binary", {TYPE_BINARY}},
    {"large_binary", {TYPE_BINARY, .large = true}},
    {"date32:day", {TYPE_DATE, 4}},
    {"date64:ms", {TYPE_DATE, 8}},
    {"time32:s", {TYPE_TIME, 4, .unit = UNIT_SECOND}},
    {"time32:ms", {TYPE_TIME, 4, .unit = UNIT_MILLISECOND}},
    {"time64:us", {TYPE_TIME, 8, .unit = UNIT_MICROSECOND}},
    {"time64:ns", {TYPE_TIME, 8, .unit = UNIT_NANOSECOND}},
    {"duration:s", {TYPE_DURATION, 8, .unit = UNIT_SECOND}},
    {"duration:ms", {TYPE_DURATION, 8, .unit = UNIT_MILLISECOND}},
    {"duration:us", {TYPE_DURATION, 8, .unit = UNIT_MICROSECOND}},
    {"duration:ns", {TYPE_DURATION, 8, .unit = UNIT_NANOSECOND}},
    {"list", {TYPE_LIST}},
    {"list.struct", {TYPE_LIST}},
    {"large_list", {TYPE_LIST, .large = true}},
    {"large_list.struct", {TYPE_LIST, .large = true}},
    {"struct", {TYPE_STRUCT}},
};

static const NamedType *find_named(Bytes name) {
    for (size_t i = 0; i < COUNT_OF(named_types); i++)
        if (bytes_equal(name, bytes_of_text(named_types[i].name)))
            return &named_types[i];
    return NULL;
}

static bool skip(const char **text, const char *prefix) {
    if (!text_starts_with(*text, prefix))
        return false;
    *text += strlen(prefix);
    return true;
}

static Bytes between(const char *start, const char *end) {
    return (Bytes){(const uint8_t *)start, (size_t)(end - start)};
}

static bool parse_count(Bytes text, size_t most, uint32_t *count) {
    uint64_t number;
    if (!text_to_u64(text, &number) || number == 0 || number > most)
        return false;
    *count = (uint32_t)number;
    return true;
}

static bool parse_timestamp(const char *text, Type *type) {
    static const char *const units[] = {"s:", "ms:", "us:", "ns:"};
    for (size_t unit = 0; unit < COUNT_OF(units); unit++) {
        if (skip(&text, units[unit])) {
            *type = (Type){TYPE_TIMESTAMP, 8, .unit = (TimeUnit)unit};
            type->zone = strcmp(text, "-") == 0 ? NULL : text;
            return *text != 0;
        }
    }
    return false;
}

static bool parse_decimal(const char *text, uint32_t width, size_t most_digits, Type *type) {
    const char *colon = strchr(text, ':');
    uint32_t precision;
    if (!colon || !parse_count(between(text, colon), most_digits, &precision))
        return false;
    text = colon + 1;
    bool negative = skip(&text, "-");
    uint64_t scale;
    if (!text_to_u64(bytes_of_text(text), &scale) || scale > INT8_MAX)
        return false;
    *type = (Type){TYPE_DECIMAL, width, .precision = (int32_t)precision,
                   .scale = negative ? -(int32_t)scale : (int32_t)scale};
    return true;
}

static const NamedType *find_item(const char *text) {
    const char *colon = strrchr(text, ':');
    return colon ? find_named(between(text, colon)) : NULL;
}

static bool parse_fixed_list(const char *text, Type *type, Type *item) {
    const NamedType *named = find_item(text);
    if (!named || !type_is_number(&named->type))
        return false;
    *item = named->type;
    *type = (Type){TYPE_FIXED_LIST};
    return parse_count(bytes_of_text(text + strlen(named->name) + 1),
                       LIMIT_FIXED_ROW_BYTES / item->width, &type->dimension);
}

static bool parse(const char *text, Type *type, Type *item) {
    const NamedType *named = find_named(bytes_of_text(text));
    if (named) {
        *type = named->type;
        return true;
    }
    if (skip(&text, "timestamp:"))
        return parse_timestamp(text, type);
    if (skip(&text, "decimal:128:"))
        return parse_decimal(text, 16, 38, type);
    if (skip(&text, "decimal:256:"))
        return parse_decimal(text, 32, 76, type);
    if (skip(&text, "fixed_size_list:"))
        return parse_fixed_list(text, type, item);
    *type = (Type){TYPE_FIXED_BINARY};
    return skip(&text, "fixed_size_binary:") &&
           parse_count(bytes_of_text(text), LIMIT_FIXED_ROW_BYTES, &type->width);
}

void type_parse(const char *logical_type, Type *type, Type *item) {
    *item = (Type){TYPE_UNSUPPORTED};
    if (!parse(logical_type, type, item))
        *type = *item = (Type){TYPE_UNSUPPORTED};
}

bool type_is_too_wide(const char *logical_type) {
    const char *rest = logical_type;
    const NamedType *item = skip(&rest, "fixed_size_list:") ? find_item(rest) : NULL;
    uint32_t width = item ? item->type.width : skip(&logical_type, "fixed_size_binary:");
    uint64_t count;
    const char *colon = strrchr(rest, ':');
    return width > 0 && colon && text_to_u64(bytes_of_text(colon + 1), &count) &&
           count > LIMIT_FIXED_ROW_BYTES / width;
}

const char *type_item_name(const char *logical_type) {
    const NamedType *named =
        skip(&logical_type, "fixed_size_list:") ? find_item(logical_type) : NULL;
    return named ? named->name : "";
}
