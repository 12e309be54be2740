// Chooses the conversion between a SQL value and a slot of a column.
#include "columnar/value/collation.h"
#include "columnar/value/parts.h"
#include "util/text.h"

static bool is_nested(const Type *type) {
    return type->kind == TYPE_LIST || type->kind == TYPE_FIXED_LIST || type->kind == TYPE_STRUCT;
}

// An empty field of a CSV file, where the type has no empty value.
static bool is_blank(const Field *field, const Value *value) {
    if (value->kind != VALUE_TEXT ||
        (field->type.kind == TYPE_STRING && field->storage != STORAGE_JSON))
        return false;
    if (field_is_binary(field))
        return field->type.width && value->bytes.size == 0;
    for (size_t i = 0; i < value->bytes.size; i++)
        if (!is_space(value->bytes.data[i]))
            return false;
    return true;
}

static bool append_packed(Column *column, Bytes packed, Error *error) {
    size_t dimension = column->field->type.dimension;
    size_t size = dimension * column->children->field->type.width;
    if (packed.size != size)
        return fail(error, "%zu packed items take %zu bytes, not %zu", dimension, size,
                    packed.size);
    return column_append_fixed(column->children, packed.data, dimension, error) &&
           column_close_nested(column, error);
}

static bool append(Column *column, const Value *value, bool nullable, Error *error) {
    const Type *type = &column->field->type;
    if (value->kind == VALUE_NULL || is_blank(column->field, value))
        return scalar_append_null(column, nullable, error);
    if (!is_nested(type))
        return scalar_append(column, value, error);
    if (value->kind == VALUE_TEXT)
        return value_json_append(column, value->bytes, nullable, error);
    if (!value_is_packed_vector(column->field))
        return fail(error, "expected JSON text");
    if (value->kind != VALUE_BLOB)
        return fail(error, "expected a JSON array or a packed BLOB");
    return append_packed(column, value->bytes, error);
}

static bool refuse(const Field *field, const Value *value, Error *error) {
    char room[VALUE_SHOWN_SIZE];
    if (error_ends_query(error))
        return false;
    return fail_within(error, "column \"%s\" (%s) cannot hold %s", field->name, field->logical_type,
                       value_show(value, room));
}

bool value_append(Column *column, const Value *value, bool nullable, Error *error) {
    size_t length = column->length;
    if (append(column, value, nullable, error))
        return true;
    column_truncate(column, length);
    return refuse(column->field, value, error);
}

bool value_read(const Column *column, size_t slot, Buffer *scratch, Value *value, Error *error) {
    const Field *field = column->field;
    *value = (Value){VALUE_NULL};
    if (field->type.kind == TYPE_NULL || column_is_null(column, slot))
        return true;
    if (field->type.kind == TYPE_UNSUPPORTED)
        return fail(error, "column \"%s\" (%s) has an unsupported type", field->name,
                    field->logical_type);
    buffer_truncate(scratch, 0);
    if (is_nested(&field->type)) {
        value_json_format(column, slot, scratch);
        if (scratch->size > LIMIT_JSON_TEXT_BYTES)
            return fail_over_limit(error,
                                   "a value of column \"%s\" passes the limit of %zu GiB of JSON",
                                   field->name, LIMIT_JSON_TEXT_BYTES / GIB);
    } else if (!scalar_format(column, slot, scratch)) {
        *value = scalar_read(column, slot);
        return true;
    }
    *value = value_of_text(buffer_bytes(scratch));
    return buffer_check(scratch, error);
}

bool value_is_packed_vector(const Field *field) {
    return field->type.kind == TYPE_FIXED_LIST && type_is_number(&field->children->type);
}

bool value_read_packed(const Column *column, size_t slot, Buffer *scratch, Value *value,
                       Error *error) {
    const Column *items = column->children;
    size_t dimension = column->field->type.dimension, size = dimension * items->field->type.width;
    bool whole = !column_is_null(column, slot);
    for (size_t i = 0; whole && items->null_count && i < dimension; i++)
        whole = !column_is_null(items, slot * dimension + i);
    if (!whole)
        return value_read(column, slot, scratch, value, error);
    *value = (Value){VALUE_BLOB, .bytes = {items->values.data + slot * size, size}};
    return true;
}

const char *value_declared_type(const Field *field) {
    if (field->storage == STORAGE_BFLOAT16)
        return "REAL";
    const Collation *collation = collation_of_type(&field->type);
    if (collation && field->type.kind == TYPE_UINT) // an affinity would change some of its values
        return strstr(collation->declared_type, "COLLATE");
    if (collation)
        return collation->declared_type;
    switch (field->type.kind) {
    case TYPE_DECIMAL:
        return "NUMERIC";
    case TYPE_BOOL:
    case TYPE_INT:
    case TYPE_UINT:
    case TYPE_DURATION:
        return "INTEGER";
    case TYPE_FLOAT:
        return "REAL";
    case TYPE_BINARY:
    case TYPE_FIXED_BINARY:
    case TYPE_UNSUPPORTED:
        return "BLOB";
    default:
        return "TEXT";
    }
}
