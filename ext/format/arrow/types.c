// Translates between Arrow's types and ours.
#include "format/arrow/types.h"

#include <stdio.h>

#include "format/arrow/flat_builder.h"
#include "format/arrow/wire.h"
#include "util/text.h"

enum {
    TAG_UNION = 14,
    TAG_MAP = 17,
    TAG_RUN_END_ENCODED = 22,
    DATE_IN_DAYS = 0,
    DATE_IN_MILLISECONDS = 1,
    FLOAT_OF_64_BITS = 2, // after 16 and 32
    UNION_DENSE = 1,
};

// Indexed by Arrow's tag. TYPE_UINT shares the tag of TYPE_INT.
static const struct {
    const char *name;
    uint32_t buffer_count;
    TypeKind kind;
    bool large;
    bool variadic;
} tags[] = {
    [1] = {"null", 0, TYPE_NULL},
    [2] = {"int", 2, TYPE_INT},
    [3] = {"float", 2, TYPE_FLOAT},
    [4] = {"binary", 3, TYPE_BINARY},
    [5] = {"string", 3, TYPE_STRING},
    [6] = {"bool", 2, TYPE_BOOL},
    [7] = {"decimal", 2, TYPE_DECIMAL},
    [8] = {"date", 2, TYPE_DATE},
    [9] = {"time", 2, TYPE_TIME},
    [10] = {"timestamp", 2, TYPE_TIMESTAMP},
    [11] = {"interval", 2},
    [12] = {"list", 2, TYPE_LIST},
    [13] = {"struct", 1, TYPE_STRUCT},
    [TAG_UNION] = {"union", 1},
    [15] = {"fixed_size_binary", 2, TYPE_FIXED_BINARY},
    [16] = {"fixed_size_list", 1, TYPE_FIXED_LIST},
    [TAG_MAP] = {"map", 2, TYPE_LIST},
    [18] = {"duration", 2, TYPE_DURATION},
    [19] = {"large_binary", 3, TYPE_BINARY, .large = true},
    [20] = {"large_string", 3, TYPE_STRING, .large = true},
    [21] = {"large_list", 2, TYPE_LIST, .large = true},
    [TAG_RUN_END_ENCODED] = {"run_end_encoded", 0},
    [23] = {"binary_view", 2, .variadic = true},
    [24] = {"string_view", 2, .variadic = true},
    [25] = {"list_view", 3},
    [26] = {"large_list_view", 3},
};

// An impossible width reads as 0, which equals no width of ours.
static uint32_t read_bit_width(FlatTable table, size_t slot, int64_t fallback) {
    int64_t bits = flat_integer(table, slot, 4, fallback);
    return bits > 0 && bits % 8 == 0 ? (uint32_t)(bits / 8) : 0;
}

static void read_unit(FlatTable table, TimeUnit fallback, Type *type) {
    int64_t unit = flat_integer(table, 0, 2, fallback);
    if (unit >= UNIT_SECOND && unit <= UNIT_NANOSECOND)
        type->unit = (TimeUnit)unit;
    else
        type->kind = TYPE_UNSUPPORTED;
}

static void read_parameters(FlatTable table, ArrowType *stored) {
    Type *type = &stored->type;
    int64_t choice;
    switch (type->kind) {
    case TYPE_INT:
        type->width = read_bit_width(table, 0, 0);
        if (!flat_integer(table, 1, 1, false)) {
            type->kind = TYPE_UINT;
            stored->name = "uint";
        }
        break;
    case TYPE_FLOAT:
        choice = flat_integer(table, 0, 2, 0);
        type->width = choice >= 0 && choice <= FLOAT_OF_64_BITS ? 2U << choice : 0;
        break;
    case TYPE_DECIMAL:
        type->precision = (int32_t)flat_integer(table, 0, 4, 0);
        type->scale = (int32_t)flat_integer(table, 1, 4, 0);
        type->width = read_bit_width(table, 2, 128);
        break;
    case TYPE_DATE:
        choice = flat_integer(table, 0, 2, DATE_IN_MILLISECONDS);
        type->width = choice == DATE_IN_DAYS ? 4 : choice == DATE_IN_MILLISECONDS ? 8 : 0;
        break;
    case TYPE_TIME:
        read_unit(table, UNIT_MILLISECOND, type);
        type->width = read_bit_width(table, 1, 32);
        break;
    case TYPE_TIMESTAMP:
        read_unit(table, UNIT_SECOND, type);
        type->width = 8;
        stored->zone = flat_string(table, 1);
        break;
    case TYPE_DURATION:
        read_unit(table, UNIT_MILLISECOND, type);
        type->width = 8;
        break;
    case TYPE_FIXED_BINARY:
        type->width = (uint32_t)flat_integer(table, 0, 4, 0);
        break;
    case TYPE_FIXED_LIST:
        type->dimension = (uint32_t)flat_integer(table, 0, 4, 0);
        break;
    default:
        break;
    }
}

static ArrowType read_plain_type(FlatTable field, int64_t version) {
    size_t tag = (uint8_t)flat_integer(field, FIELD_TYPE_TAG, 1, 0);
    if (tag >= COUNT_OF(tags))
        return (ArrowType){0};
    ArrowType stored = {.type = {.kind = tags[tag].kind, .large = tags[tag].large},
                        .name = tags[tag].name,
                        .buffer_count = tags[tag].buffer_count,
                        .variadic = tags[tag].variadic,
                        .map = tag == TAG_MAP};
    FlatTable table = flat_table(field, FIELD_TYPE);
    read_parameters(table, &stored);
    if (tag == TAG_UNION && flat_integer(table, 0, 2, 0) == UNION_DENSE)
        stored.buffer_count++; // offsets
    if ((tag == TAG_UNION || tag == TAG_RUN_END_ENCODED) && version < ARROW_VERSION_5)
        stored.buffer_count++; // validity
    return stored;
}

ArrowType arrow_type_read(FlatTable field, int64_t version) {
    ArrowType stored = read_plain_type(field, version), index = {{TYPE_INT, sizeof(int32_t)}};
    FlatTable encoding = flat_table(field, FIELD_DICTIONARY);
    if (!encoding.at)
        return stored;
    FlatTable index_type = flat_table(encoding, ENCODING_INDEX_TYPE);
    if (index_type.at)
        read_parameters(index_type, &index);
    stored.dictionary = true;
    stored.dictionary_id = flat_integer(encoding, ENCODING_ID, 8, 0);
    stored.index_type = index.type;
    return stored;
}

static bool has_unit(const Type *type) {
    return type->kind == TYPE_TIME || type->kind == TYPE_TIMESTAMP || type->kind == TYPE_DURATION;
}

bool arrow_type_equals(const ArrowType *stored, const Type *type) {
    const Type *found = &stored->type;
    return type->kind != TYPE_UNSUPPORTED && found->kind == type->kind &&
           found->width == type->width && found->large == type->large &&
           found->dimension == type->dimension && (!has_unit(type) || found->unit == type->unit) &&
           found->precision == type->precision && found->scale == type->scale &&
           bytes_equal(stored->zone, bytes_of_text(type->zone ? type->zone : ""));
}

void arrow_type_describe(const ArrowType *stored, char *text, size_t capacity) {
    static const char *const units[] = {"s", "ms", "us", "ns"};
    const Type *type = &stored->type;
    if (stored->dictionary || stored->map) {
        snprintf(text, capacity, "%s", stored->dictionary ? "dictionary" : "map");
        return;
    }
    const char *name = stored->name ? stored->name : "an unknown type", *unit = units[type->unit];
    Bytes zone =
        stored->zone.size && text_is_utf8(stored->zone) ? stored->zone : bytes_of_text("-");
    uint32_t bits = type->width * 8;
    switch (type->kind) {
    case TYPE_INT:
    case TYPE_UINT:
    case TYPE_FLOAT:
    case TYPE_DATE:
        snprintf(text, capacity, "%s%u", name, bits);
        break;
    case TYPE_DECIMAL:
        snprintf(text, capacity, "%s:%u:%d:%d", name, bits, type->precision, type->scale);
        break;
    case TYPE_TIME:
        snprintf(text, capacity, "%s%u:%s", name, bits, unit);
        break;
    case TYPE_TIMESTAMP:
        snprintf(text, capacity, "%s:%s:%.*s", name, unit, (int)size_min(zone.size, capacity),
                 (const char *)zone.data);
        break;
    case TYPE_DURATION:
        snprintf(text, capacity, "%s:%s", name, unit);
        break;
    case TYPE_FIXED_BINARY:
        snprintf(text, capacity, "%s:%u", name, type->width);
        break;
    case TYPE_FIXED_LIST:
        snprintf(text, capacity, "%s of %u", name, type->dimension);
        break;
    default:
        snprintf(text, capacity, "%s", name);
    }
}

uint8_t arrow_type_tag(const Field *field) {
    const Type *type = &field->type;
    TypeKind kind = type->kind == TYPE_UINT ? TYPE_INT : type->kind;
    if (field->storage == STORAGE_MAP)
        return TAG_MAP;
    if (field->storage == STORAGE_JSON)
        kind = TYPE_BINARY;
    for (size_t tag = 1; tag < COUNT_OF(tags); tag++)
        if (tags[tag].kind == kind && tags[tag].large == type->large)
            return (uint8_t)tag;
    return 0;
}

void arrow_type_write(Buffer *out, size_t link, const Type *type) {
    FlatSlot slots[3] = {0}, bits = {4, (int64_t)type->width * 8}, unit = {2, type->unit};
    switch (type->kind) {
    case TYPE_INT:
    case TYPE_UINT:
        slots[0] = bits;
        slots[1] = (FlatSlot){1, type->kind == TYPE_INT};
        break;
    case TYPE_FLOAT:
        slots[0] = (FlatSlot){2, type->width / 4};
        break;
    case TYPE_DECIMAL:
        slots[0] = (FlatSlot){4, type->precision};
        slots[1] = (FlatSlot){4, type->scale};
        slots[2] = bits;
        break;
    case TYPE_DATE:
        slots[0] = (FlatSlot){2, type->width == 4 ? DATE_IN_DAYS : DATE_IN_MILLISECONDS};
        break;
    case TYPE_TIME:
        slots[0] = unit;
        slots[1] = bits;
        break;
    case TYPE_TIMESTAMP:
    case TYPE_DURATION:
        slots[0] = unit;
        slots[1] = (FlatSlot)FLAT_LINK_IF(type->zone);
        break;
    case TYPE_FIXED_BINARY:
        slots[0] = (FlatSlot){4, type->width};
        break;
    case TYPE_FIXED_LIST:
        slots[0] = (FlatSlot){4, type->dimension};
        break;
    default:
        break;
    }
    flat_put_table(out, link, slots, COUNT_OF(slots));
    if (type->zone)
        flat_put_string(out, slots[1].link, bytes_of_text(type->zone));
}
