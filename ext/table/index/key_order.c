// Gathers the keys of some batches for sorting.
#include "table/index/key_order.h"

#include <stdlib.h>

void key_order_free(KeyOrder *order) {
    free(order->entries);
    free(order->keys);
    buffer_free(&order->tuples);
    *order = (KeyOrder){0};
}

static void read_integers(const Column *keys, size_t first_row, KeyEntry *entries) {
    const uint64_t sign = key_flip_sign(keys->field, 0);
    bool is_wide = keys->field->type.width == sizeof(uint64_t);
    for (size_t slot = 0, count = keys->length; slot < count; slot++) {
        uint64_t key =
            is_wide ? load_u64(keys->values.data + slot * sizeof key) : column_integer(keys, slot);
        entries[slot] = (KeyEntry){key ^ sign, (uint32_t)(first_row + slot)};
    }
}

// Only the sizes of composite keys are set here, since their buffer still moves.
static void read_keys(const Schema *schema, const Batch *batch, size_t first_row, KeyOrder *order) {
    const Column *first = key_column(schema, batch, 0);
    if (!order->keys) {
        read_integers(first, first_row, order->entries + first_row);
        return;
    }
    for (size_t slot = 0; slot < batch->row_count; slot++) {
        size_t row = first_row + slot, start = order->tuples.size;
        order->entries[row] = (KeyEntry){.row = (uint32_t)row};
        if (schema->key_count == 1) {
            order->keys[row] = column_bytes(first, slot);
        } else {
            key_append(batch, slot, &order->tuples);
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

void key_order_mark_superseded(const KeyOrder *order, uint8_t *bitmap) {
    for (size_t i = 0; i < order->count; i++)
        if (order->entries[i].superseded)
            bitmap_set(bitmap, order->entries[i].row);
}
