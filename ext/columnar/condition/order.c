// Places slots, and writes their sort keys.
#include "columnar/condition/order.h"

#include "columnar/key.h"
#include "columnar/value/parts.h"

enum {
    KEY_OF_NULL,
    KEY_OF_BYTES,
    KEY_OF_ZERO = 0x80
};

OrderPlace order_place_of(const Column *column, size_t slot) {
    if (column_is_null(column, slot))
        return (OrderPlace){true};
    return field_has_bytes(column->field) ? (OrderPlace){.bytes = column_bytes(column, slot)}
                                          : (OrderPlace){.rank = column_rank(column, slot)};
}

bool order_place_keep(OrderPlace *place) {
    Buffer copy = {0};
    buffer_append(&copy, place->bytes.data, place->bytes.size);
    place->bytes = buffer_bytes(&copy);
    return !copy.failed;
}

void order_place_free(OrderPlace *place) {
    free((void *)place->bytes.data);
    place->bytes = (Bytes){0};
}

Condition order_condition(size_t column, const Field *field, Relation relation, OrderPlace place) {
    bool takes_equal =
        relation == RELATION_IS || relation == RELATION_AT_MOST || relation == RELATION_AT_LEAST;
    bool takes_higher = relation == RELATION_IS_NOT || relation >= RELATION_GREATER;
    if (place.is_null)
        return (Condition){column, TEST_NOTHING, !takes_higher, takes_equal};
    RankSpan equal = {place.rank, (__int128)place.rank + 1};
    Condition made = condition_of_bound(column, field, relation, equal, place.bytes);
    made.null_passes |= relation == RELATION_LESS || relation == RELATION_AT_MOST;
    return made;
}

// A byte for the sign and the length comes first, so that small numbers have short keys.
static void append_rank(int64_t rank, Buffer *key) {
    uint64_t size = (uint64_t)(rank < 0 ? ~rank : rank);
    unsigned length = size ? 8 - (unsigned)__builtin_clzll(size) / 8 : 0;
    buffer_append_u8(key, (uint8_t)(rank < 0 ? KEY_OF_ZERO - 1 - length : KEY_OF_ZERO + length));
    uint64_t bytes = __builtin_bswap64((uint64_t)rank);
    buffer_append(key, (const uint8_t *)&bytes + sizeof bytes - length, length);
}

void order_append_key(const Column *column, size_t slot, bool descends, Buffer *key) {
    const Type *type = &column->field->type;
    OrderPlace place = order_place_of(column, slot);
    size_t start = key->size;
    if (place.is_null) {
        buffer_append_u8(key, KEY_OF_NULL);
    } else if (field_has_bytes(column->field)) {
        buffer_append_u8(key, KEY_OF_BYTES);
        key_append_escaped(place.bytes, key);
    } else {
        append_rank(place.rank, key);
    }
    if (type->kind == TYPE_DECIMAL && place.rank == RANK_OF_MISFIT) {
        decimal_format(type, column_bytes(column, slot), key);
        buffer_append_u8(key, 0);
    }
    for (size_t at = start; descends && at < key->size; at++)
        key->data[at] = (uint8_t)~key->data[at];
}
