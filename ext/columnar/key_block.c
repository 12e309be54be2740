// Encodes the keys of many rows at a time.
#include "columnar/key_block.h"

#include "columnar/key.h"

static void encode_words(KeyBlock *block, const Column *column) {
    const uint8_t *values = column->values.data + block->first * sizeof(uint64_t);
    uint64_t sign = key_flip_sign(column->field, 0);
    for (size_t i = 0; i < block->count; i++) {
        block->ranks[i] = __builtin_bswap64(load_u64(values + i * sizeof(uint64_t)) ^ sign);
        block->keys[i] = (Bytes){(const uint8_t *)&block->ranks[i], sizeof(uint64_t)};
    }
}

static bool encode_tuples(KeyBlock *block, const Batch *batch, Error *error) {
    buffer_truncate(&block->tuples, 0);
    for (size_t i = 0; i < block->count; i++) {
        size_t start = block->tuples.size;
        if (!block->has_null || !key_is_null(batch, block->first + i))
            key_append(batch, block->first + i, &block->tuples);
        block->keys[i] = (Bytes){NULL, block->tuples.size - start};
    }
    if (!buffer_check(&block->tuples, error))
        return false;
    for (size_t i = 0, start = 0; i < block->count; start += block->keys[i++].size)
        block->keys[i].data = block->keys[i].size ? block->tuples.data + start : NULL;
    return true;
}

bool key_block_next(KeyBlock *block, const Batch *batch, Error *error) {
    const Schema *schema = batch->schema;
    block->first += block->count;
    block->count = size_min(batch->row_count - block->first, KEY_SET_AT_ONCE);
    block->has_null = false;
    for (size_t member = 0; member < schema->key_count; member++)
        block->has_null |= key_column(schema, batch, member)->null_count > 0;
    if (block->count == 0 || schema->key_count != 1 || block->has_null)
        return encode_tuples(block, batch, error);
    const Column *column = key_column(schema, batch, 0);
    if (column->field->type.width == sizeof(uint64_t))
        encode_words(block, column);
    else
        for (size_t i = 0; i < block->count; i++)
            block->keys[i] = key_of_slot(column, block->first + i, &block->ranks[i]);
    return true;
}

void key_block_free(KeyBlock *block) {
    buffer_free(&block->tuples);
}
