// A nested slot as JSON text, each float with the fewest digits that its own width needs.
#include "columnar/value/parts.h"
#include "util/json_writer.h"

#include <math.h>

typedef struct {
    JsonWriter json;
    Buffer scalar; // the text of a date, a time or a decimal
} Formatter;

static void put_slot(Formatter *formatter, const char *name, const Column *column, size_t slot);

static void put_stored(JsonWriter *json, const char *name, const Column *column, size_t slot) {
    const Type *type = &column->field->type;
    Value value = scalar_read(column, slot);
    char room[NUMBER_TEXT_SIZE];
    uint32_t width = column->field->storage == STORAGE_BFLOAT16 ? sizeof(float)
                     : type->kind == TYPE_DECIMAL               ? sizeof(double)
                                                                : type->width;
    if (type->kind == TYPE_BOOL)
        json_put_bool(json, name, value.integer);
    else if (column->field->storage == STORAGE_JSON)
        json_put_raw(json, name, value.bytes);
    else if (value.kind == VALUE_TEXT)
        json_put_bytes(json, name, value.bytes);
    else if (value.kind == VALUE_BLOB)
        json_put_hex(json, name, value.bytes);
    else if (value.kind != VALUE_REAL)
        json_put_raw(json, name, format_signed(value.integer, room));
    else if (isinf(value.real))
        json_put_bytes(json, name, format_float(value.real, width, room));
    else
        json_put_raw(json, name, format_float(value.real, width, room));
}

static void put_scalar(Formatter *formatter, const char *name, const Column *column, size_t slot) {
    buffer_truncate(&formatter->scalar, 0);
    if (scalar_format(column, slot, &formatter->scalar))
        json_put_bytes(&formatter->json, name, buffer_bytes(&formatter->scalar));
    else
        put_stored(&formatter->json, name, column, slot);
    formatter->json.out->failed |= formatter->scalar.failed;
}

static void put_items(Formatter *formatter, const char *name, const Column *items, size_t start,
                      size_t end) {
    const Buffer *out = formatter->json.out;
    json_begin_array(&formatter->json, name);
    // A few bytes of a file can stand for any number of items of the null type.
    for (size_t i = start; i < end && !out->failed && out->size <= LIMIT_JSON_TEXT_BYTES; i++)
        put_slot(formatter, NULL, items, i);
    json_end_array(&formatter->json);
}

static void put_pairs(Formatter *formatter, const char *name, const Column *map, size_t slot) {
    const Buffer *out = formatter->json.out;
    const Column *members = map->children->children;
    json_begin_array(&formatter->json, name);
    for (size_t i = column_offset(map, slot), end = column_offset(map, slot + 1);
         i < end && !out->failed && out->size <= LIMIT_JSON_TEXT_BYTES; i++) {
        json_begin_array(&formatter->json, NULL);
        put_slot(formatter, NULL, &members[0], i);
        put_slot(formatter, NULL, &members[1], i);
        json_end_array(&formatter->json);
    }
    json_end_array(&formatter->json);
}

static void put_members(Formatter *formatter, const char *name, const Column *column, size_t slot) {
    json_begin_object(&formatter->json, name);
    for (size_t i = 0; i < column->field->child_count; i++)
        put_slot(formatter, column->field->children[i].name, &column->children[i], slot);
    json_end_object(&formatter->json);
}

static void put_slot(Formatter *formatter, const char *name, const Column *column, size_t slot) {
    const Type *type = &column->field->type;
    if (type->kind == TYPE_NULL || column_is_null(column, slot))
        json_put_null(&formatter->json, name);
    else if (type->kind == TYPE_STRUCT)
        put_members(formatter, name, column, slot);
    else if (column->field->storage == STORAGE_MAP)
        put_pairs(formatter, name, column, slot);
    else if (type->kind == TYPE_LIST)
        put_items(formatter, name, column->children, column_offset(column, slot),
                  column_offset(column, slot + 1));
    else if (type->kind == TYPE_FIXED_LIST)
        put_items(formatter, name, column->children, slot * type->dimension,
                  (slot + 1) * type->dimension);
    else
        put_scalar(formatter, name, column, slot);
}

void value_json_format(const Column *column, size_t slot, Buffer *out) {
    Formatter formatter = {{out}};
    put_slot(&formatter, NULL, column, slot);
    buffer_free(&formatter.scalar);
}
