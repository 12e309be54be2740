// SQL's order of the slots of a column that has ranks or bytes. NULL comes first.
#pragma once

#include "columnar/condition/condition.h"

typedef struct {
    size_t column;
    bool descends;
} OrderTerm;

// Where a value lies in that order. Decimals that are misfits share one place.
typedef struct {
    bool is_null;
    int64_t rank;
    Bytes bytes; // borrowed
} OrderPlace;

OrderPlace order_place_of(const Column *column, size_t slot);
// Gives it bytes of its own, which order_place_free frees. False without memory.
MUST_USE bool order_place_keep(OrderPlace *place);
void order_place_free(OrderPlace *place);

static inline int order_compare(const OrderPlace *left, const OrderPlace *right) {
    if (left->is_null || right->is_null)
        return right->is_null - left->is_null;
    return left->rank != right->rank ? (left->rank > right->rank) - (left->rank < right->rank)
                                     : bytes_compare(left->bytes, right->bytes);
}

// The values that stand in a relation to that place, in which NULL takes part like any other. It
// borrows the bytes. Not for RELATION_EQUAL or RELATION_UNEQUAL.
Condition order_condition(size_t column, const Field *field, Relation relation, OrderPlace place);

// Appends bytes that sort as the slot does, whatever follows them. The caller checks the buffer.
void order_append_key(const Column *column, size_t slot, bool descends, Buffer *key);
