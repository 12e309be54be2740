// Encodes the primary key of a row, and puts it in words.
#include "columnar/key.h"

#include "util/json_writer.h"

static bool is_top_level(const Schema *schema, const Field *field) {
    for (size_t i = 0; i < schema->field_count; i++)
        if (&schema->fields[i] == field)
            return true;
    return false;
}

bool key_takes_type(const Type *type) {
    return type->kind == TYPE_INT || type->kind == TYPE_UINT || type->kind == TYPE_BOOL ||
           type->kind == TYPE_STRING || type->kind == TYPE_BINARY;
}

void column_as_key(const Schema *schema, size_t column, ColumnAsKey *as_key) {
    *as_key = (ColumnAsKey){*schema, &schema->fields[column]};
    as_key->schema.key = &as_key->field;
    as_key->schema.key_count = 1;
}

bool key_check_flushable(const Schema *schema, Error *error) {
    for (size_t i = 0; i < schema->key_count; i++) {
        const Field *field = schema->key[i];
        if (!is_top_level(schema, field))
            return fail(error,
                        "primary key column \"%s\" is nested, and Lance's MemWAL takes only "
                        "top-level key columns",
                        field->name);
        if (!key_takes_type(&field->type))
            return fail(error,
                        "primary key column \"%s\" has type %s, which Lance cannot flush: a key "
                        "must be an integer, a bool, a string or binary",
                        field->name, field->logical_type);
    }
    return true;
}

// Each 00 becomes 00 ff and 00 00 ends the member, so that tuples sort as their members do.
void key_append_escaped(Bytes value, Buffer *out) {
    while (value.size) {
        const uint8_t *zero = memchr(value.data, 0, value.size);
        size_t taken = zero ? (size_t)(zero - value.data) + 1 : value.size;
        buffer_append(out, value.data, taken);
        if (zero)
            buffer_append_u8(out, UINT8_MAX);
        value = (Bytes){value.data + taken, value.size - taken};
    }
    buffer_append_u16(out, 0);
}

static void append_alone(const Column *column, size_t slot, Buffer *out) {
    uint64_t room;
    Bytes key = key_of_slot(column, slot, &room);
    buffer_append(out, key.data, key.size);
}

static void append_member(const Column *column, size_t slot, Buffer *out) {
    const uint8_t not_null = 1;
    buffer_append_u8(out, not_null);
    if (type_has_offsets(&column->field->type))
        key_append_escaped(column_bytes(column, slot), out);
    else if (column->field->type.kind == TYPE_BOOL)
        buffer_append_u8(out, bitmap_get(column->values.data, slot));
    else
        append_alone(column, slot, out);
}

void key_raise_highest(const Batch *batch, size_t first, int64_t *highest) {
    const Column *column = key_column(batch->schema, batch, 0);
    for (size_t row = first; row < batch->row_count; row++) {
        int64_t key = (int64_t)column_integer(column, row);
        *highest = key > *highest ? key : *highest;
    }
}

bool key_is_null(const Batch *batch, size_t row) {
    for (size_t member = 0; member < batch->schema->key_count; member++)
        if (column_is_null(key_column(batch->schema, batch, member), row))
            return true;
    return false;
}

void key_append(const Batch *batch, size_t row, Buffer *out) {
    const Schema *schema = batch->schema;
    if (schema->key_count == 1)
        append_alone(key_column(schema, batch, 0), row, out);
    else
        for (size_t member = 0; member < schema->key_count; member++)
            append_member(key_column(schema, batch, member), row, out);
}

bool key_of_row(const Batch *batch, size_t row, Buffer *scratch, Bytes *key, Error *error) {
    const Schema *schema = batch->schema;
    if (schema->key_count == 1 && type_has_offsets(&schema->key[0]->type)) {
        *key = column_bytes(key_column(schema, batch, 0), row);
        return true;
    }
    buffer_truncate(scratch, 0);
    key_append(batch, row, scratch);
    *key = buffer_bytes(scratch);
    return buffer_check(scratch, error);
}

void key_fold_text(Bytes text, Buffer *out) {
    text = key_trim(text);
    uint8_t *folded = text.size ? buffer_extend(out, text.size) : NULL;
    for (size_t i = 0; folded && i < text.size; i++)
        folded[i] = key_lower(text.data[i]);
}

bool key_fold_row(const Batch *batch, size_t row, Buffer *scratch, Bytes *key, Error *error) {
    buffer_truncate(scratch, 0);
    for (size_t member = 0; member < batch->schema->key_count; member++) {
        const Column *column = key_column(batch->schema, batch, member);
        if (column->field->type.kind != TYPE_STRING) {
            append_member(column, row, scratch);
            continue;
        }
        Bytes text = key_trim(column_bytes(column, row));
        buffer_append(scratch, &text.size, sizeof text.size);
        key_fold_text(text, scratch);
    }
    *key = buffer_bytes(scratch);
    return buffer_check(scratch, error);
}

void key_describe(const Batch *batch, size_t row, Buffer *out) {
    JsonWriter json = {out};
    json_begin_object(&json, NULL);
    for (size_t member = 0; member < batch->schema->key_count; member++) {
        const Column *column = key_column(batch->schema, batch, member);
        const char *name = column->field->name;
        TypeKind kind = column->field->type.kind;
        if (kind == TYPE_STRING)
            json_put_bytes(&json, name, column_bytes(column, row));
        else if (kind == TYPE_BINARY)
            json_put_hex(&json, name, column_bytes(column, row));
        else if (kind == TYPE_INT)
            json_put_signed(&json, name, (int64_t)column_integer(column, row));
        else
            json_put_unsigned(&json, name, column_integer(column, row));
    }
    json_end_object(&json);
}

bool key_check_writable(const Schema *schema, Error *error) {
    for (size_t i = 0; i < schema->key_count; i++)
        if (schema->key[i]->storage != STORAGE_PLAIN)
            return fail(error, "primary key column \"%s\" has type %s, which Lance cannot flush",
                        schema->key[i]->name, schema->key[i]->logical_type);
    return key_check_flushable(schema, error);
}
