// Remembers the keys that shards have, and hides their older rows.
#include "memwal/view/precedence.h"

bool precedence_start(Precedence *order, KeyList *keys, bool replaces, Error *error) {
    order->keys = keys;
    order->replaces = replaces;
    order->part = order->met_count = order->holders.count = 0;
    key_set_clear(&order->met);
    for (size_t i = 0; keys && i < key_list_count(keys); i++)
        if (!VECTOR_PUSH(&order->holders))
            return fail_no_memory(error);
    return true;
}

void precedence_free(Precedence *order) {
    key_set_free(&order->met);
    VECTOR_FREE(&order->holders);
    key_block_free(&order->block);
}

bool precedence_enter(Precedence *order, Entrance entrance) {
    order->part++;
    order->in_base = entrance == ENTERS_BASE;
    if (entrance == ENTERS_SHARD) {
        order->first_part_of_shard = order->part;
        order->met_in_shard_count = 0;
    }
    return !order->keys || (order->in_base ? order->met_count : order->met_in_shard_count) <
                               key_list_count(order->keys);
}

// Notes that the current part of a shard has the key. False if a newer part of the shard has it.
static bool claim_key(Precedence *order, size_t number) {
    size_t *holder = &order->holders.items[number];
    if (*holder >= order->first_part_of_shard)
        return *holder == order->part;
    order->met_count += *holder == 0;
    order->met_in_shard_count++;
    *holder = order->part;
    return true;
}

static bool hide_in_look_up(Precedence *order, const Batch *batch, uint8_t *hidden, Error *error) {
    for (size_t row = 0, number = 0; number != KEY_ABSENT; row++) {
        size_t passed = row;
        if (!key_list_seek(order->keys, batch, &row, &number, error))
            return false;
        for (; passed < row; passed++)
            bitmap_set(hidden, passed);
        if (number == KEY_ABSENT || bitmap_get(hidden, row) || !order->replaces)
            continue;
        if (order->in_base ? order->holders.items[number] : !claim_key(order, number))
            bitmap_set(hidden, row);
    }
    return true;
}

static bool lacks_key(const KeyBlock *block, const Batch *batch, size_t row) {
    return block->has_null && key_is_null(batch, row);
}

static void hide_in_base(Precedence *order, const Batch *batch, uint8_t *hidden) {
    const KeyBlock *block = &order->block;
    size_t numbers[KEY_SET_AT_ONCE];
    key_set_find_each(&order->met, block->keys, block->count, numbers);
    for (size_t i = 0, row = block->first; i < block->count; i++, row++)
        if (numbers[i] != KEY_ABSENT && !lacks_key(block, batch, row))
            bitmap_set(hidden, row);
}

static bool hide_in_shard(Precedence *order, const Batch *batch, uint8_t *hidden, Error *error) {
    const KeyBlock *block = &order->block;
    if (!key_set_expect(&order->met, block->keys, block->count, error))
        return false;
    for (size_t i = 0, row = block->first, number; i < block->count; i++, row++) {
        if (bitmap_get(hidden, row) || lacks_key(block, batch, row))
            continue;
        if (!key_set_add(&order->met, block->keys[i], &number, error))
            return false;
        if (number == order->holders.count && !VECTOR_PUSH(&order->holders))
            return fail_no_memory(error);
        if (!claim_key(order, number))
            bitmap_set(hidden, row);
    }
    return true;
}

bool precedence_hide(Precedence *order, const Batch *batch, uint8_t *hidden, Error *error) {
    if (order->keys)
        return hide_in_look_up(order, batch, hidden, error);
    KeyBlock *block = &order->block;
    block->first = block->count = 0;
    bool ok = key_check_flushable(batch->schema, error);
    while (ok && (ok = key_block_next(block, batch, error)) && block->count) {
        if (order->in_base)
            hide_in_base(order, batch, hidden);
        else
            ok = hide_in_shard(order, batch, hidden, error);
    }
    return ok;
}
