#include "memwal/sstable/key_order.h"

#include "memwal/sstable/key_sort.h"

#include <stdlib.h>

static bool is_top_level(const Schema *schema, const Field *field) {
    for (size_t i = 0; i < schema->field_count; i++)
        if (&schema->fields[i] == field)
            return true;
    return false;
}

bool key_check_flushable(const Schema *schema, Error *error) {
    for (size_t i = 0; i < schema->key_count; i++) {
        const Field *field = schema->key[i];
        TypeKind kind = field->type.kind;
        if (!is_top_level(schema, field))
            return fail(error,
                        "primary key column \"%s\" is nested, and Lance's MemWAL takes only "
                        "top-level key columns",
                        field->name);
        if (kind != TYPE_INT && kind != TYPE_UINT && kind != TYPE_BOOL && kind != TYPE_STRING &&
            kind != TYPE_BINARY)
            return fail(error,
                        "primary key column \"%s\" has type %s, which Lance cannot flush: a key "
                        "must be an integer, a bool, a string or binary",
                        field->name, field->logical_type);
    }
    return true;
}

void key_order_free(KeyOrder *order) {
    free(order->entries);
    free(order->keys);
    buffer_free(&order->tuples);
    *order = (KeyOrder){0};
}

// Each 00 becomes 00 ff and 00 00 ends the member, so that tuples sort as their members do.
static void append_escaped(Bytes value, Buffer *out) {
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

static void append_member(const Column *column, size_t slot, Buffer *out) {
    const uint8_t not_null = 1;
    buffer_append_u8(out, not_null);
    if (type_has_offsets(&column->field->type))
        append_escaped(column_bytes(column, slot), out);
    else if (column->field->type.kind == TYPE_BOOL)
        buffer_append_u8(out, bitmap_get(column->values.data, slot));
    else
        buffer_append_u64(
            out, __builtin_bswap64(key_flip_sign(column->field, column_integer(column, slot))));
}

// Only the sizes of composite keys are set here, since their buffer still moves.
static void read_keys(const Schema *schema, const Batch *batch, size_t first_row, KeyOrder *order) {
    const Column *first = key_column(schema, batch, 0);
    for (size_t slot = 0; slot < batch->row_count; slot++) {
        size_t row = first_row + slot, start = order->tuples.size;
        order->entries[row] = (KeyEntry){.row = (uint32_t)row};
        if (!order->keys) {
            order->entries[row].rank = key_flip_sign(first->field, column_integer(first, slot));
        } else if (schema->key_count == 1) {
            order->keys[row] = column_bytes(first, slot);
        } else {
            for (size_t member = 0; member < schema->key_count; member++)
                append_member(key_column(schema, batch, member), slot, &order->tuples);
            order->keys[row].size = order->tuples.size - start;
        }
    }
}

static bool count_rows(const Schema *schema, const Batch *batches, size_t batch_count,
                       size_t *count, Error *error) {
    *count = 0;
    for (size_t i = 0; i < batch_count; i++) {
        *count += batches[i].row_count;
        for (size_t member = 0; member < schema->key_count; member++)
            if (key_column(schema, &batches[i], member)->null_count)
                return fail(error, "primary key column \"%s\" holds a NULL",
                            schema->key[member]->name);
    }
    return *count <= UINT32_MAX ||
           fail(error, "%zu rows are more than one SSTable can hold", *count);
}

bool key_order_build(const Schema *schema, const Batch *batches, size_t batch_count,
                     KeyOrder *order, Error *error) {
    *order = (KeyOrder){0};
    size_t count;
    if (!key_check_flushable(schema, error) ||
        !count_rows(schema, batches, batch_count, &count, error))
        return false;
    if (!count)
        return true;
    bool by_bytes = schema->key_count > 1 || type_has_offsets(&schema->key[0]->type);
    order->entries = malloc(count * sizeof *order->entries);
    order->keys = by_bytes ? calloc(count, sizeof *order->keys) : NULL;
    if (!order->entries || (by_bytes && !order->keys))
        return fail_no_memory(error);
    for (size_t i = 0; i < batch_count; order->count += batches[i++].row_count)
        read_keys(schema, &batches[i], order->count, order);
    if (!buffer_check(&order->tuples, error))
        return false;
    for (size_t row = 0, at = 0; by_bytes && at < order->tuples.size; at += order->keys[row++].size)
        order->keys[row].data = order->tuples.data + at;
    return key_sort(order, error);
}

bool key_find_superseded(const Schema *schema, const Batch *batches, size_t batch_count,
                         Buffer *bitmap, Error *error) {
    size_t row_count = 0;
    for (size_t i = 0; i < batch_count; i++)
        row_count += batches[i].row_count;
    buffer_truncate(bitmap, 0);
    buffer_append_zeros(bitmap, bitmap_size(row_count));
    KeyOrder order = {0};
    bool ok = buffer_check(bitmap, error) &&
              (!schema->key_count || key_order_build(schema, batches, batch_count, &order, error));
    for (size_t i = 0; ok && i < order.count; i++)
        if (order.entries[i].superseded)
            bitmap_set(bitmap->data, order.entries[i].row);
    key_order_free(&order);
    return ok;
}
