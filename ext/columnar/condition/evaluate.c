// Tests the slots of a column, a word of 64 at a time.
#include "columnar/condition/condition.h"

#include "columnar/key.h"

static size_t ranks_below(const Condition *condition, int64_t rank) {
    const int64_t *items = condition->items;
    size_t low = 0;
    for (size_t high = condition->item_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (items[middle] < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool condition_meets_ranks(const Condition *condition, RankRange ranks) {
    RankRange own = condition->ranks;
    if (own.low > own.high || own.low > ranks.high || own.high < ranks.low)
        return false;
    return condition->test == TEST_RANKS ||
           ((const int64_t *)condition->items)[ranks_below(condition, ranks.low)] <= ranks.high;
}

// SSE2 cannot compare 64 bits, so the sign of two differences tells. That takes a span under 2^63,
// and the ranks outside a longer one form such a span. Most words are all in or all out.
static uint64_t word_in_range(const int64_t *restrict ranks, RankRange range) {
    if (range.low > range.high)
        return 0;
    uint64_t low = (uint64_t)range.low, span = (uint64_t)range.high - low, flip = UINT64_MAX;
    if (span == UINT64_MAX)
        return UINT64_MAX;
    if (span >> 63) {
        low += span + 1;
        span = ~span - 1;
        flip = 0;
    }
    uint64_t signs[RANK_BLOCK], all = UINT64_MAX, any = 0, outside = 0;
    for (size_t i = 0; i < RANK_BLOCK; i++) {
        uint64_t above = (uint64_t)ranks[i] - low;
        signs[i] = above | (span - above);
        all &= signs[i];
        any |= signs[i];
    }
    if (!((all ^ any) >> 63))
        return -(all >> 63) ^ flip;
#pragma GCC unroll 8
    for (size_t i = RANK_BLOCK; i-- > 0;)
        outside = outside * 2 + (signs[i] >> 63);
    return outside ^ flip;
}

static uint64_t word_of_ranks(const Condition *condition, const Column *column, size_t first) {
    int64_t room[RANK_BLOCK];
    const int64_t *ranks = column_rank_block(column, first, room);
    uint64_t word = word_in_range(ranks, condition->ranks);
    for (uint64_t left = condition->test == TEST_RANK_LIST ? word : 0; left; left &= left - 1) {
        int bit = __builtin_ctzll(left);
        if (!bitmap_get(condition->filter, condition_filter_bit(condition, ranks[bit])) ||
            !condition_meets_ranks(condition, (RankRange){ranks[bit], ranks[bit]}))
            word ^= UINT64_C(1) << bit;
    }
    if (condition->is_negated)
        word = ~word;
    for (size_t i = 0; column->field->type.kind == TYPE_DECIMAL && i < RANK_BLOCK; i++)
        word |= (uint64_t)(ranks[i] == RANK_OF_MISFIT) << i;
    return word;
}

bool condition_meets_bytes(const Condition *condition, Bytes lowest, Bytes highest) {
    const BytesBound *low = &condition->low, *high = &condition->high;
    return (!low->is_set || bytes_compare(highest, low->bytes) >= low->is_outside) &&
           (!high->is_set || bytes_compare(high->bytes, lowest) >= high->is_outside);
}

static int compare_folded(Bytes text, Bytes folded) {
    for (size_t i = 0; i < text.size && i < folded.size; i++)
        if (key_lower(text.data[i]) != folded.data[i])
            return key_lower(text.data[i]) - folded.data[i];
    return (text.size > folded.size) - (text.size < folded.size);
}

static bool is_listed(const Condition *condition, Bytes value, bool is_text) {
    const Bytes *items = condition->items;
    for (size_t low = 0, high = condition->item_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = is_text ? compare_folded(key_trim(value), items[middle])
                            : bytes_compare(value, items[middle]);
        if (!order)
            return true;
        if (order > 0)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

static uint64_t word_of_bytes(const Condition *condition, const Column *column, size_t first) {
    bool is_equality = condition->low.is_set && condition->high.is_set;
    bool is_text = column->field->type.kind == TYPE_STRING;
    uint64_t word = 0;
    for (size_t i = size_min(column->length - first, RANK_BLOCK); i-- > 0;) {
        Bytes value = column_bytes(column, first + i);
        word = word * 2 + (is_equality ? bytes_equal(value, condition->low.bytes)
                           : condition->test == TEST_BYTES
                               ? condition_meets_bytes(condition, value, value)
                               : is_listed(condition, value, is_text));
    }
    return condition->is_negated ? ~word : word;
}

static uint64_t word_of_validity(const Column *column, size_t first) {
    uint64_t word = column->null_count ? 0 : UINT64_MAX;
    if (column->null_count)
        memcpy(&word, column->validity.data + first / 8,
               size_min(sizeof word, bitmap_size(column->length - first)));
    return word;
}

// `marks` is room for as many words as `passed` has.
static void narrow(const Condition *condition, const Column *column, uint64_t *passed,
                   uint64_t *marks, size_t words) {
    Test test = condition->test;
    if (test == TEST_PATTERN)
        pattern_mark(&condition->pattern, column, memset(marks, 0, words * sizeof *marks));
    for (size_t i = 0, first = 0; i < words; i++, first += RANK_BLOCK) {
        uint64_t valid = word_of_validity(column, first), word = 0;
        if (passed[i] & valid)
            word = test == TEST_NOTHING     ? (condition->is_negated ? 0 : UINT64_MAX)
                   : test <= TEST_RANK_LIST ? word_of_ranks(condition, column, first)
                   : test == TEST_PATTERN   ? marks[i]
                                            : word_of_bytes(condition, column, first);
        passed[i] &= (word & valid) | (condition->null_passes ? ~valid : 0);
    }
}

bool column_conditions_judge(ColumnConditions own, const Column *column, Buffer *passed,
                             Error *error) {
    size_t words = (column->length + RANK_BLOCK - 1) / RANK_BLOCK, size = words * sizeof(uint64_t);
    buffer_truncate(passed, 0);
    if (!buffer_reserve(passed, 2 * size + 1))
        return fail_no_memory(error);
    passed->size = size;
    uint64_t *bits = memset(passed->data, UINT8_MAX, size);
    if (column->length % RANK_BLOCK)
        bits[words - 1] >>= RANK_BLOCK - column->length % RANK_BLOCK;
    for (size_t i = 0; i < own.conditions->all.count; i++)
        if (own.conditions->all.items[i].column == own.column)
            narrow(&own.conditions->all.items[i], column, bits, bits + words, words);
    return true;
}

bool conditions_hide(const Conditions *conditions, const Batch *batch, Buffer *scratch,
                     uint8_t *hidden, Error *error) {
    for (size_t i = 0; i < conditions->all.count; i++) {
        size_t column = conditions->all.items[i].column, first = 0;
        while (conditions->all.items[first].column != column)
            first++;
        if (first < i)
            continue;
        if (!column_conditions_judge((ColumnConditions){conditions, column},
                                     &batch->columns[column], scratch, error))
            return false;
        for (size_t at = 0; at < size_min(bitmap_size(batch->row_count), scratch->size); at++)
            hidden[at] |= (uint8_t)~scratch->data[at];
    }
    return true;
}

bool conditions_pass_integers(const Conditions *conditions, const Batch *batch, size_t row) {
    bool all = true;
    for (size_t i = 0; all && i < conditions->all.count; i++) {
        const Condition *condition = &conditions->all.items[i];
        const Column *column = &batch->columns[condition->column];
        int64_t rank = column_rank(column, row);
        all = column_is_null(column, row)
                  ? condition->null_passes
                  : condition->is_negated !=
                        (condition->test == TEST_NOTHING ||
                         condition_meets_ranks(condition, (RankRange){rank, rank}));
    }
    return all;
}

bool condition_is_narrow(const Condition *condition, const Field *field) {
    TypeKind kind = field->type.kind;
    return condition->test >= TEST_RANKS && condition->test <= TEST_BYTES &&
           !condition->is_negated && !condition->null_passes && kind != TYPE_DECIMAL &&
           kind != TYPE_FIXED_BINARY &&
           (field->storage == STORAGE_PLAIN || field->storage == STORAGE_DICTIONARY);
}
