// An outline of a column, a NUL, a byte for the kind of value, and the value. What is accepted must
// read back as a value that gives the same bytes again, and what is refused must leave nothing.
#include "columnar/value/value.h"
#include "fuzz.h"
#include "support/outline.h"
#include "util/text.h"

#include <stdlib.h>

static Value make_value(uint8_t kind, Bytes bytes) {
    Value value = {(ValueKind)(kind % (VALUE_BLOB + 1))};
    if (value.kind == VALUE_TEXT || value.kind == VALUE_BLOB)
        value.bytes = bytes;
    else
        memcpy(&value.integer, bytes.data, size_min(bytes.size, sizeof value.integer));
    return value;
}

static void copy_through_sql(const Column *source, Column *copy) {
    Buffer scratch = {0};
    Value value;
    Error error;
    for (size_t slot = 0; slot < source->length; slot++)
        if (!value_read(source, slot, &scratch, &value, &error) ||
            !value_append(copy, &value, true, &error))
            abort();
    buffer_free(&scratch);
}

// Text keeps no sign or payload of a NaN, so those are compared after one trip.
static bool may_hold_raw_nan(const Value *value, const Field *field) {
    if (field->type.kind == TYPE_FIXED_LIST && value->kind == VALUE_BLOB) {
        const Type *item = &field->children->type;
        for (size_t at = item->width; item->kind == TYPE_FLOAT && at <= value->bytes.size;
             at += item->width)
            if ((value->bytes.data[at - 1] & 0x7c) == 0x7c)
                return true;
    }
    return value->kind == VALUE_REAL && __builtin_isnan(value->real);
}

static void check(const Field *field, const Value *value, bool printable) {
    Column columns[3];
    Error error;
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (!column_init(&columns[i], field, &error))
            abort();
    if (!value_append(&columns[0], value, true, &error)) {
        if (column_memory(&columns[0]) ||
            (printable && !text_is_utf8(bytes_of_text(error.message))))
            abort();
    } else if (column_memory(&columns[0]) < MIB) {
        copy_through_sql(&columns[0], &columns[1]);
        copy_through_sql(&columns[1], &columns[2]);
        if (!columns_identical(&columns[may_hold_raw_nan(value, field)], &columns[2]))
            abort();
    }
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        column_free(&columns[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *end = size ? memchr(data, 0, size - 1) : NULL;
    if (!end)
        return 0;
    Bytes outline = {data, (size_t)(end - data)};
    Value value = make_value(end[1], (Bytes){end + 2, size - outline.size - 2});
    Arena arena = {0};
    Schema schema;
    Error error;
    if (schema_from_outline(outline, &arena, &schema, &error) && schema.field_count &&
        !field_find_unsupported(schema.fields))
        check(schema.fields, &value, text_is_utf8(outline));
    arena_free(&arena);
    return 0;
}
