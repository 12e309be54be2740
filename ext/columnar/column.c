// Appends to columns and shortens them.
#include "columnar/column.h"

#include <stdlib.h>

// Every append changes `length` and `null_count` last, so that column_truncate can undo the rest.

bool column_init(Column *column, const Field *field, Error *error) {
    *column = (Column){.field = field};
    if (field->child_count == 0)
        return true;
    column->children = calloc(field->child_count, sizeof(Column));
    if (!column->children)
        return fail_no_memory(error);
    for (size_t i = 0; i < field->child_count; i++)
        if (!column_init(&column->children[i], &field->children[i], error))
            return false;
    return true;
}

static size_t child_count(const Column *column) {
    return column->children ? column->field->child_count : 0;
}

void column_free(Column *column) {
    for (size_t i = 0; i < child_count(column); i++)
        column_free(&column->children[i]);
    free(column->children);
    buffer_free(&column->validity);
    buffer_free(&column->offsets);
    buffer_free(&column->values);
    *column = (Column){0};
}

static void bits_truncate(Buffer *bitmap, size_t length) {
    buffer_truncate(bitmap, bitmap_size(length));
    if (length % 8 && bitmap->size > length / 8)
        bitmap->data[length / 8] &= (uint8_t)((1U << (length % 8)) - 1);
}

// Adds `count` clear bits after the first `length`.
static bool bits_extend(Buffer *bitmap, size_t length, size_t count) {
    bits_truncate(bitmap, length);
    buffer_append_zeros(bitmap, bitmap_size(length + count) - bitmap->size);
    return !bitmap->failed;
}

static bool bits_append_set(Buffer *bitmap, size_t length, size_t count) {
    if (!bits_extend(bitmap, length, count))
        return false;
    size_t bit = length, end = length + count;
    for (; bit < end && bit % 8; bit++)
        bitmap_set(bitmap->data, bit);
    for (; end - bit >= 8; bit += 8)
        bitmap->data[bit / 8] = UINT8_MAX;
    for (; bit < end; bit++)
        bitmap_set(bitmap->data, bit);
    return true;
}

// Up to 8 bits from anywhere in a bitmap. It reads no byte that holds none of them.
static inline unsigned bits_take(const uint8_t *bitmap, size_t start, size_t count) {
    unsigned bits = bitmap[start / 8];
    if (start % 8 + count > 8)
        bits |= (unsigned)bitmap[start / 8 + 1] << 8;
    return bits >> start % 8 & ((1U << count) - 1);
}

static bool bits_append_copy(Buffer *bitmap, size_t length, const uint8_t *source, size_t start,
                             size_t count) {
    if (!bits_extend(bitmap, length, count))
        return false;
    size_t whole = length % 8 || start % 8 ? 0 : count / 8;
    if (whole)
        memcpy(bitmap->data + length / 8, source + start / 8, whole);
    for (size_t i = 8 * whole, step; i < count; i += step) {
        size_t bit = length + i;
        step = size_min(8 - bit % 8, count - i);
        bitmap->data[bit / 8] |= (uint8_t)(bits_take(source, start + i, step) << bit % 8);
    }
    return true;
}

static size_t count_nulls(const Column *column, size_t start, size_t count) {
    if (column->null_count == 0)
        return 0;
    if (column->null_count == column->length)
        return count;
    size_t nulls = 0;
    for (size_t i = 0; i < count; i++)
        nulls += !bitmap_get(column->validity.data, start + i);
    return nulls;
}

// The first null brings the bitmap into being.
static bool ensure_validity(Column *column) {
    return column->null_count || bits_append_set(&column->validity, 0, column->length);
}

static inline bool add_valid_slots(Column *column, size_t count, Error *error) {
    if (column->null_count && !bits_append_set(&column->validity, column->length, count))
        return fail_no_memory(error);
    column->length += count;
    return true;
}

// Returns room for the ends of `count` more slots, or NULL.
static inline uint64_t *extend_offsets(Column *column, size_t count) {
    if (column->offsets.size == 0)
        buffer_append_u64(&column->offsets, 0);
    return buffer_extend(&column->offsets, count * sizeof(uint64_t));
}

static inline bool append_offset(Column *column, uint64_t end, Error *error) {
    uint64_t *at = extend_offsets(column, 1);
    if (!at)
        return fail_no_memory(error);
    *at = end;
    return true;
}

static bool fill_under_nulls(Column *column, size_t count, Error *error) {
    const Type *type = &column->field->type;
    if (type_has_offsets(type)) {
        uint64_t end = column_offset(column, column->length);
        uint64_t *ends = extend_offsets(column, count);
        if (!ends)
            return fail_no_memory(error);
        for (size_t i = 0; i < count; i++)
            ends[i] = end;
        return true;
    }
    if (type->kind == TYPE_BOOL)
        return bits_extend(&column->values, column->length, count) || fail_no_memory(error);
    size_t each = type->kind == TYPE_FIXED_LIST ? type->dimension : 1;
    for (size_t i = 0; i < child_count(column); i++)
        if (!column_append_nulls(&column->children[i], count * each, error))
            return false;
    buffer_append_zeros(&column->values, count * type->width);
    return buffer_check(&column->values, error);
}

bool column_append_nulls(Column *column, size_t count, Error *error) {
    if (count == 0)
        return true;
    const Field *field = column->field;
    size_t width = type_has_offsets(&field->type) ? sizeof(uint64_t) : field->type.width;
    if (count > LIMIT_NULL_FILL_BYTES || count * width > LIMIT_NULL_FILL_BYTES)
        return fail_over_limit(error, "%zu NULLs of type %s would pass the limit of %zu GiB", count,
                               field->logical_type, LIMIT_NULL_FILL_BYTES / GIB);
    if (!fill_under_nulls(column, count, error))
        return false;
    if (!ensure_validity(column) || !bits_extend(&column->validity, column->length, count))
        return fail_no_memory(error);
    column->length += count;
    column->null_count += count;
    return true;
}

bool column_append_bool(Column *column, bool value, Error *error) {
    unsigned bit = column->length % 8;
    if (bit == 0 && !bits_extend(&column->values, column->length, 1))
        return fail_no_memory(error);
    uint8_t *byte = &column->values.data[column->length / 8];
    *byte = (uint8_t)((*byte & ((1U << bit) - 1)) | (unsigned)value << bit);
    return add_valid_slots(column, 1, error);
}

bool column_append_fixed(Column *column, const void *values, size_t count, Error *error) {
    size_t size = count * column->field->type.width;
    // A constant size turns the copy into one move.
    if (size == sizeof(uint64_t))
        buffer_append(&column->values, values, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        buffer_append(&column->values, values, sizeof(uint32_t));
    else
        buffer_append(&column->values, values, size);
    return buffer_check(&column->values, error) && add_valid_slots(column, count, error);
}

bool column_append_bytes(Column *column, Bytes value, Error *error) {
    buffer_append(&column->values, value.data, value.size);
    return buffer_check(&column->values, error) &&
           append_offset(column, column->values.size, error) && add_valid_slots(column, 1, error);
}

bool column_close_nested(Column *column, Error *error) {
    if (column->field->type.kind == TYPE_LIST &&
        !append_offset(column, column->children[0].length, error))
        return false;
    return add_valid_slots(column, 1, error);
}

static bool copy_spans(Column *column, const Column *source, size_t start, size_t count,
                       Error *error) {
    size_t first = column_offset(source, start),
           span = column_offset(source, start + count) - first;
    bool list = column->field->type.kind == TYPE_LIST;
    uint64_t base = list ? column->children[0].length : column->values.size;
    uint64_t *ends = extend_offsets(column, count);
    if (!ends)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++)
        ends[i] = base + (column_offset(source, start + i + 1) - first);
    if (list)
        return column_append_range(column->children, source->children, first, span, error);
    if (span)
        buffer_append(&column->values, source->values.data + first, span);
    return buffer_check(&column->values, error);
}

static bool copy_content(Column *column, const Column *source, size_t start, size_t count,
                         Error *error) {
    const Type *type = &column->field->type;
    if (type_has_offsets(type))
        return copy_spans(column, source, start, count, error);
    if (type->kind == TYPE_BOOL)
        return bits_append_copy(&column->values, column->length, source->values.data, start,
                                count) ||
               fail_no_memory(error);
    size_t each = type->kind == TYPE_FIXED_LIST ? type->dimension : 1;
    for (size_t i = 0; i < child_count(column); i++)
        if (!column_append_range(&column->children[i], &source->children[i], start * each,
                                 count * each, error))
            return false;
    if (type->width)
        buffer_append(&column->values, source->values.data + start * type->width,
                      count * type->width);
    return buffer_check(&column->values, error);
}

bool column_append_range(Column *column, const Column *source, size_t start, size_t count,
                         Error *error) {
    if (count == 0)
        return true;
    if (column->field->type.kind == TYPE_NULL)
        return column_append_nulls(column, count, error);
    if (!copy_content(column, source, start, count, error))
        return false;
    size_t nulls = count_nulls(source, start, count);
    if (nulls == 0)
        return add_valid_slots(column, count, error);
    if (!ensure_validity(column) ||
        !bits_append_copy(&column->validity, column->length, source->validity.data, start, count))
        return fail_no_memory(error);
    column->length += count;
    column->null_count += nulls;
    return true;
}

uint64_t *column_extend_offsets(Column *column, size_t count) {
    return extend_offsets(column, count);
}

bool column_extend_bits(Column *column, const uint8_t *bitmap, size_t start, size_t count,
                        Error *error) {
    return bits_append_copy(&column->values, column->length, bitmap, start, count) ||
           fail_no_memory(error);
}

bool column_add_slots(Column *column, size_t count, const uint8_t *validity, size_t start,
                      Error *error) {
    return add_valid_slots(column, count, error) &&
           (!validity ||
            column_mask(column, column->length - count, count, validity, start, error));
}

bool column_mask(Column *column, size_t slot, size_t count, const uint8_t *validity, size_t start,
                 Error *error) {
    static const uint8_t set_in_nibble[] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    for (size_t i = 0, step; i < count; i += step) {
        size_t bit = slot + i;
        step = size_min(8 - bit % 8, count - i);
        unsigned nulls = (bits_take(validity, start + i, step) ^ ((1U << step) - 1)) << bit % 8;
        if (!nulls)
            continue;
        if (!ensure_validity(column))
            return fail_no_memory(error);
        nulls &= column->validity.data[bit / 8];
        column->validity.data[bit / 8] ^= (uint8_t)nulls;
        column->null_count += (size_t)set_in_nibble[nulls >> 4] + set_in_nibble[nulls & 15];
    }
    return true;
}

void column_truncate(Column *column, size_t length) {
    const Type *type = &column->field->type;
    length = size_min(length, column->length);
    column->null_count -=
        length ? count_nulls(column, length, column->length - length) : column->null_count;
    column->length = length;
    bits_truncate(&column->validity, column->null_count ? length : 0);

    // Bytes of a string, or slots of the children.
    size_t content = type->kind == TYPE_FIXED_LIST ? length * type->dimension : length;
    if (type_has_offsets(type)) {
        content = column_offset(column, length);
        buffer_truncate(&column->offsets, length ? (length + 1) * sizeof(uint64_t) : 0);
    }
    if (type->kind == TYPE_BOOL)
        bits_truncate(&column->values, length);
    else
        buffer_truncate(&column->values, type->width ? length * type->width : content);
    for (size_t i = 0; i < child_count(column); i++)
        column_truncate(&column->children[i], content);
}

uint64_t column_integer(const Column *column, size_t slot) {
    const Type *type = &column->field->type;
    if (type->kind == TYPE_BOOL)
        return bitmap_get(column->values.data, slot);
    const uint8_t *at = column->values.data + slot * type->width;
    bool is_signed = type->kind != TYPE_UINT;
    switch (type->width) {
    case 1:
        return is_signed ? (uint64_t)(int8_t)*at : *at;
    case 2:
        return is_signed ? (uint64_t)(int16_t)load_u16(at) : load_u16(at);
    case 4:
        return is_signed ? (uint64_t)(int32_t)load_u32(at) : load_u32(at);
    default:
        return load_u64(at);
    }
}

size_t column_memory_of_children(const Column *column) {
    size_t size = 0;
    for (size_t i = 0; i < child_count(column); i++)
        size += column_memory(&column->children[i]);
    return size;
}

static size_t column_count(const Batch *batch) {
    return batch->columns ? batch->schema->field_count : 0;
}

bool batch_init(Batch *batch, const Schema *schema, Error *error) {
    *batch = (Batch){schema, calloc(size_max(schema->field_count, 1), sizeof(Column))};
    if (!batch->columns)
        return fail_no_memory(error);
    for (size_t i = 0; i < schema->field_count; i++) {
        if (!column_init(&batch->columns[i], &schema->fields[i], error)) {
            batch_free(batch);
            return false;
        }
    }
    return true;
}

void batch_free(Batch *batch) {
    for (size_t i = 0; i < column_count(batch); i++)
        column_free(&batch->columns[i]);
    free(batch->columns);
    *batch = (Batch){0};
}

static void reserve_like(Column *columns, const Column *models, size_t count, size_t times) {
    for (size_t i = 0; i < count; i++) {
        const Column *model = &models[i];
        if (model->offsets.size)
            buffer_reserve(&columns[i].offsets,
                           times * (model->offsets.size + model->offsets.size / 8));
        if (model->values.size)
            buffer_reserve(&columns[i].values,
                           times * (model->values.size + model->values.size / 8));
        reserve_like(columns[i].children, model->children, child_count(model), times);
    }
}

void batch_reserve_like(Batch *batch, const Batch *model, size_t times) {
    reserve_like(batch->columns, model->columns, column_count(batch), times);
}

bool batch_append_range(Batch *batch, const Batch *source, size_t start, size_t count,
                        Error *error) {
    for (size_t i = 0; i < column_count(batch); i++)
        if (!column_append_range(&batch->columns[i], &source->columns[i], start, count, error))
            return false;
    batch->row_count += count;
    return true;
}

void batch_truncate(Batch *batch, size_t row_count) {
    for (size_t i = 0; i < column_count(batch); i++)
        column_truncate(&batch->columns[i], row_count);
    batch->row_count = size_min(row_count, batch->row_count);
}

size_t batch_memory(const Batch *batch) {
    size_t size = 0;
    for (size_t i = 0; i < column_count(batch); i++)
        size += column_memory(&batch->columns[i]);
    return size;
}

bool packed_check_members(const Column *column, size_t slot, Error *error) {
    for (size_t i = 0; i < column->field->child_count; i++)
        if (column_is_null(&column->children[i], slot))
            return fail(error, "the member '%s' of a packed struct cannot hold a null",
                        column->field->children[i].name);
    return true;
}
