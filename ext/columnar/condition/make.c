// Turns comparisons with SQL values into tests of ranks and bytes.
#include "columnar/condition/condition.h"

#include "columnar/key.h"
#include "columnar/value/parts.h"

enum {
    FILTER_BITS_FOR_ITEM = 32
};

bool field_has_bytes(const Field *field) {
    return field->type.kind == TYPE_STRING || field_is_binary(field);
}

bool conditions_extend(Conditions *conditions, const Conditions *others, Condition last,
                       Error *error) {
    for (size_t i = 0; others && i < others->all.count; i++)
        if (!VECTOR_APPEND(&conditions->all, others->all.items[i]))
            return fail_no_memory(error);
    return VECTOR_APPEND(&conditions->all, last) || fail_no_memory(error);
}

void conditions_clear(Conditions *conditions) {
    conditions->all.count = 0;
    arena_reset(&conditions->memory);
}

void conditions_free(Conditions *conditions) {
    VECTOR_FREE(&conditions->all);
    arena_free(&conditions->memory);
}

static bool is_plain_range(const Condition *condition) {
    return condition->test == TEST_RANKS && !condition->is_negated;
}

// The two halves of a BETWEEN become one.
static bool add(Conditions *conditions, Condition added, Error *error) {
    for (size_t i = 0; is_plain_range(&added) && i < conditions->all.count; i++) {
        Condition *other = &conditions->all.items[i];
        if (other->column != added.column || !is_plain_range(other))
            continue;
        if (added.ranks.low > other->ranks.low)
            other->ranks.low = added.ranks.low;
        if (added.ranks.high < other->ranks.high)
            other->ranks.high = added.ranks.high;
        other->null_passes &= added.null_passes;
        return true;
    }
    return VECTOR_APPEND(&conditions->all, added) || fail_no_memory(error);
}

static bool is_lower_bound(Relation relation) {
    return relation == RELATION_GREATER || relation == RELATION_AT_LEAST;
}

static bool is_upper_bound(Relation relation) {
    return relation == RELATION_LESS || relation == RELATION_AT_MOST;
}

static RankRange ranks_in_relation(const Field *field, RankSpan equal, Relation relation) {
    RankRange all = field_ranks(field);
    __int128 low = relation == RELATION_GREATER ? equal.end : equal.first;
    __int128 high = (relation == RELATION_LESS ? equal.first : equal.end) - 1;
    if (is_upper_bound(relation) || low < all.low)
        low = all.low;
    if (is_lower_bound(relation) || high > all.high)
        high = all.high;
    return low <= high ? (RankRange){(int64_t)low, (int64_t)high} : (RankRange){1, 0};
}

Condition condition_of_bound(size_t column, const Field *field, Relation relation, RankSpan equal,
                             Bytes bytes) {
    Condition made = {column, field_has_bytes(field) ? TEST_BYTES : TEST_RANKS,
                      .is_negated = relation == RELATION_UNEQUAL || relation == RELATION_IS_NOT,
                      .null_passes = relation == RELATION_IS_NOT};
    if (made.test == TEST_RANKS)
        made.ranks = ranks_in_relation(field, equal, relation);
    made.low = (BytesBound){bytes, !is_upper_bound(relation), relation == RELATION_GREATER};
    made.high = (BytesBound){bytes, !is_lower_bound(relation), relation == RELATION_LESS};
    return made;
}

bool conditions_add_comparison(Conditions *conditions, size_t column, const Field *field,
                               Relation relation, const Value *value, Error *error) {
    if (value->kind == VALUE_NULL)
        return add(conditions,
                   (Condition){column, TEST_NOTHING, .is_negated = relation != RELATION_IS_NOT,
                               .null_passes = relation == RELATION_IS},
                   error);
    RankSpan equal = {0};
    Bytes copy = {0};
    if (field_has_bytes(field)) {
        copy = (Bytes){(uint8_t *)arena_copy(&conditions->memory, value->bytes), value->bytes.size};
        if (!copy.data)
            return fail_no_memory(error);
    } else if (!ranks_equal_to(field, value, &equal, error)) {
        return false;
    }
    return add(conditions, condition_of_bound(column, field, relation, equal, copy), error);
}

static int order_ranks(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static int order_bytes(const void *left, const void *right) {
    return bytes_compare(*(const Bytes *)left, *(const Bytes *)right);
}

static bool add_rank_list(Conditions *conditions, size_t column, const Field *field,
                          const Value *values, size_t count, Error *error) {
    int64_t *ranks = ARENA_ARRAY(&conditions->memory, int64_t, count + 1);
    size_t kept = 0;
    if (!ranks)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        RankSpan equal = {0};
        if (values[i].kind != VALUE_NULL && !ranks_equal_to(field, &values[i], &equal, error))
            return false;
        RankRange range = ranks_in_relation(field, equal, RELATION_EQUAL);
        if (range.low < range.high) // decimals so small that their REALs run together
            return true;
        if (range.low == range.high)
            ranks[kept++] = range.low;
    }
    qsort(ranks, kept, sizeof *ranks, order_ranks);
    Condition made = {column, TEST_RANK_LIST, .items = ranks, .item_count = kept};
    made.ranks = kept ? (RankRange){ranks[0], ranks[kept - 1]} : (RankRange){1, 0};
    made.filter_shift = (unsigned)__builtin_clzll((kept + 1) * FILTER_BITS_FOR_ITEM);
    uint8_t *filter =
        ARENA_ARRAY(&conditions->memory, uint8_t, (SIZE_MAX >> made.filter_shift) / 8 + 1);
    for (size_t i = 0; filter && i < kept; i++)
        bitmap_set(filter, condition_filter_bit(&made, ranks[i]));
    made.filter = filter;
    return filter ? add(conditions, made, error) : fail_no_memory(error);
}

bool conditions_add_list(Conditions *conditions, size_t column, const Field *field,
                         const Value *values, size_t count, Error *error) {
    if (field_has_ranks(field))
        return add_rank_list(conditions, column, field, values, count, error);
    Bytes *items = ARENA_ARRAY(&conditions->memory, Bytes, count + 1);
    size_t kept = 0;
    for (size_t i = 0; items && i < count; i++) {
        if (values[i].kind == VALUE_NULL)
            continue;
        bool is_text = values[i].kind == VALUE_TEXT;
        Bytes item = is_text ? key_trim(values[i].bytes) : values[i].bytes;
        uint8_t *copy = (uint8_t *)arena_copy(&conditions->memory, item);
        if (!copy)
            return fail_no_memory(error);
        if (is_text && strlen((const char *)copy) < item.size) // NOCASE stops at a NUL
            return true;
        for (size_t at = 0; is_text && at < item.size; at++)
            copy[at] = key_lower(copy[at]);
        items[kept++] = (Bytes){copy, item.size};
    }
    if (!items)
        return fail_no_memory(error);
    qsort(items, kept, sizeof *items, order_bytes);
    return add(conditions, (Condition){column, TEST_BYTES_LIST, .items = items, .item_count = kept},
               error);
}

bool conditions_add_pattern(Conditions *conditions, size_t column, Bytes pattern, bool is_glob,
                            Error *error) {
    Condition made = {column, TEST_PATTERN};
    if (!pattern_parse(pattern, is_glob, &conditions->memory, &made.pattern))
        return fail_no_memory(error);
    return !made.pattern.count || add(conditions, made, error);
}
