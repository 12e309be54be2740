// Looks the verdict on an index up, and decodes any other value to test it.
#include "format/lance_file/read/pages/judge.h"

void judge_free(Judge *judge) {
    column_free(&judge->values);
    buffer_free(&judge->passed);
    buffer_free(&judge->verdicts);
}

// The verdict on NULL comes last.
static bool judge_items(Judge *judge, const Column *dictionary, Error *error) {
    size_t count = dictionary->length;
    column_truncate(&judge->values, 0);
    if (!column_append_nulls(&judge->values, 1, error) ||
        !column_conditions_judge(judge->own, &judge->values, &judge->passed, error))
        return false;
    bool null_passes = bitmap_get(judge->passed.data, 0);
    if (!column_conditions_judge(judge->own, dictionary, &judge->passed, error))
        return false;
    uint8_t *verdicts = buffer_extend(&judge->verdicts, count + 1);
    if (!verdicts)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++)
        verdicts[i] = bitmap_get(judge->passed.data, i);
    verdicts[count] = null_passes;
    return true;
}

static ALWAYS_INLINE bool look_up(Bytes verdicts, const uint32_t *indices,
                                  const uint16_t *definition, size_t count, uint8_t *passed) {
    unsigned bits = 0;
#pragma GCC unroll 8
    for (size_t i = count; i-- > 0;) {
        bool is_null = definition && definition[i];
        if (!is_null && indices[i] >= verdicts.size)
            return false;
        bits = bits * 2 + verdicts.data[is_null ? verdicts.size : indices[i]];
    }
    *passed = (uint8_t)bits;
    return true;
}

static bool judge_indices(Judge *judge, const uint32_t *indices, size_t count,
                          const uint16_t *definition, Error *error) {
    Bytes verdicts = {judge->verdicts.data, judge->verdicts.size - 1};
    if (!piece_allocate(&judge->passed, bitmap_size(count), 1, error))
        return false;
    uint8_t *passed = judge->passed.data;
    bool inside = true;
    size_t i = 0;
    for (; !definition && i + 8 <= count; i += 8)
        inside &= look_up(verdicts, indices + i, NULL, 8, passed++);
    for (; i < count; i += 8)
        inside &= look_up(verdicts, indices + i, definition ? definition + i : NULL,
                          size_min(count - i, 8), passed++);
    return inside || fail_damaged(error, "an index lies outside its dictionary");
}

bool judge_append(Judge *judge, Decoding *decoding, Values *values, size_t first, size_t count,
                  const uint16_t *definition, size_t room, Column *out, size_t *done,
                  Error *error) {
    size_t spent = decoding->spent, width = judge->values.field->type.width;
    bool ok;
    *done = count;
    if (values->kind == VALUES_INDEXED) {
        ok = (judge->verdicts.size || judge_items(judge, values->dictionary, error)) &&
             judge_indices(judge, values->indices.items + first, count, definition, error);
    } else if (values->kind == VALUES_FIXED && values->fixed.data && width && !definition) {
        Column in_place = {
            judge->values.field, count,
            .values = {(uint8_t *)values->fixed.data + first * width, count * width}};
        ok = column_conditions_judge(judge->own, &in_place, &judge->passed, error);
    } else {
        column_truncate(&judge->values, 0);
        ok = values_append(decoding, values, first, count, definition, room, &judge->values, done,
                           error) &&
             column_conditions_judge(judge->own, &judge->values, &judge->passed, error);
    }
    decoding->spent = spent;
    return ok && column_extend_bits(out, judge->passed.data, 0, *done, error) &&
           column_add_slots(out, *done, NULL, 0, error);
}
