// Ranks slots, and finds the place of a SQL value among the ranks by bisection, so that each type's
// own conversion and collation decide it.
#include "columnar/condition/rank.h"

#include "columnar/value/collation.h"
#include "columnar/value/parts.h"

#include <float.h>

#define SIGN (UINT64_C(1) << 63)

// The bits of infinity, or 0 for a field that is no float.
static uint64_t infinity_of(const Field *field) {
    if (field->storage == STORAGE_BFLOAT16)
        return 0x7f80;
    if (field->type.kind != TYPE_FLOAT)
        return 0;
    return field->type.width == 2 ? 0x7c00 : field->type.width == 4 ? 0x7f800000 : 0x7ffULL << 52;
}

static bool is_wide_unsigned(const Type *type) {
    return type->kind == TYPE_UINT && type->width == sizeof(uint64_t);
}

bool field_has_ranks(const Field *field) {
    TypeKind kind = field->type.kind;
    if (kind == TYPE_DECIMAL)
        return decimal_is_narrow(&field->type);
    return (kind >= TYPE_BOOL && kind <= TYPE_DURATION) || field->storage == STORAGE_BFLOAT16;
}

RankRange field_ranks(const Field *field) {
    const Type *type = &field->type;
    int64_t infinity = (int64_t)infinity_of(field), bound = 1;
    if (infinity)
        return (RankRange){-infinity, infinity + 1};
    if (type->kind == TYPE_BOOL)
        return (RankRange){0, 1};
    if (type->kind == TYPE_DECIMAL) {
        for (int digits = type->scale < 0 ? -type->scale : 0; digits < DBL_DIG; digits++)
            bound *= 10;
        return (RankRange){1 - bound, bound - 1};
    }
    int64_t most = INT64_MAX >> (64 - 8 * type->width);
    return type->kind == TYPE_UINT && !is_wide_unsigned(type) ? (RankRange){0, 2 * most + 1}
                                                              : (RankRange){-most - 1, most};
}

// Both zeros are one, and every NaN is the TEXT that follows all numbers. It has no branch, so that
// a loop over it becomes vector code.
static ALWAYS_INLINE int64_t rank_float(uint64_t bits, size_t width, uint64_t infinity) {
    uint64_t size = bits & (UINT64_MAX >> (65 - 8 * width));
    uint64_t negative = -(bits >> (8 * width - 1) & 1), is_nan = -((infinity - size) >> 63);
    return (int64_t)((((size ^ negative) - negative) & ~is_nan) | ((infinity + 1) & is_nan));
}

int64_t rank_of_integer(const Field *field, uint64_t bits) {
    uint64_t infinity = infinity_of(field);
    if (infinity)
        return rank_float(bits, size_max(field->type.width, 1), infinity);
    return (int64_t)(is_wide_unsigned(&field->type) ? bits ^ SIGN : bits);
}

int64_t column_rank(const Column *column, size_t slot) {
    const Type *type = &column->field->type;
    if (type->kind != TYPE_DECIMAL)
        return rank_of_integer(column->field, column_integer(column, slot));
    Bytes stored = {column->values.data + slot * type->width, type->width};
    return decimal_is_number(type, stored) ? (int64_t)load_u64(stored.data) : RANK_OF_MISFIT;
}

static ALWAYS_INLINE void rank_whole_block(const Field *field, size_t width,
                                           const uint8_t *restrict values,
                                           int64_t *restrict ranks) {
    uint64_t infinity = infinity_of(field);
    // Flipping the sign bit and taking it off again extends it.
    uint64_t sign = field->type.kind == TYPE_UINT ? 0 : UINT64_C(1) << (8 * width - 1);
    uint64_t offset = is_wide_unsigned(&field->type) ? SIGN : sign;
#define BITS(i)                                                                                    \
    (width == 8   ? load_u64(values + 8 * (i))                                                     \
     : width == 4 ? load_u32(values + 4 * (i))                                                     \
     : width == 2 ? load_u16(values + 2 * (i))                                                     \
                  : values[i])
    if (infinity)
        for (size_t i = 0; i < RANK_BLOCK; i++)
            ranks[i] = rank_float(BITS(i), width, infinity);
    else
        for (size_t i = 0; i < RANK_BLOCK; i++)
            ranks[i] = (int64_t)((BITS(i) ^ sign) - offset);
#undef BITS
}

// So it is for signed integers, and for doubles of which none is negative or NaN.
static bool are_own_ranks(const Field *field, const uint8_t *values) {
    uint64_t infinity = infinity_of(field), signs = 0;
    if (!infinity)
        return field->type.kind != TYPE_UINT;
    for (size_t i = 0; i < RANK_BLOCK; i++)
        signs |= load_u64(values + 8 * i) | (infinity - load_u64(values + 8 * i));
    return !(signs & SIGN);
}

const int64_t *column_rank_block(const Column *column, size_t first, int64_t room[RANK_BLOCK]) {
    const Field *field = column->field;
    size_t width = field->type.width, count = column->length - first;
    if (count < RANK_BLOCK || !width || field->type.kind == TYPE_DECIMAL) {
        for (size_t i = 0; i < RANK_BLOCK; i++)
            room[i] = i < count ? column_rank(column, first + i) : 0;
        return room;
    }
    const uint8_t *values = column->values.data + first * width;
    if (width == 8 && are_own_ranks(field, values))
        return (const int64_t *)(const void *)values;
    if (width == 8)
        rank_whole_block(field, 8, values, room);
    else if (width == 4)
        rank_whole_block(field, 4, values, room);
    else if (width == 2)
        rank_whole_block(field, 2, values, room);
    else
        rank_whole_block(field, 1, values, room);
    return room;
}

// ---- From a value to ranks

#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

static int compare_integer_with_real(int64_t integer, double real) {
    if (real < -0x1p63 || real >= 0x1p63)
        return real < 0 ? 1 : -1;
    int64_t whole = (int64_t)real;
    return integer != whole ? ORDER(integer, whole) : ORDER((double)whole, real);
}

static int compare_numbers(const Value *left, const Value *right) {
    if (left->kind == VALUE_INTEGER)
        return right->kind == VALUE_INTEGER ? ORDER(left->integer, right->integer)
                                            : compare_integer_with_real(left->integer, right->real);
    return right->kind == VALUE_REAL ? ORDER(left->real, right->real)
                                     : -compare_integer_with_real(right->integer, left->real);
}

static bool compare_rank(const Field *field, int64_t rank, const Value *value, Buffer *scratch,
                         int *order, Error *error) {
    uint64_t extension = rank < 0 ? UINT64_MAX : 0;
    uint64_t stored[] = {(uint64_t)rank, extension, extension, extension};
    if (infinity_of(field) && rank < 0)
        stored[0] = -stored[0] | UINT64_C(1) << (8 * field->type.width - 1);
    else if (is_wide_unsigned(&field->type))
        stored[0] ^= SIGN;
    Column column = {field, 1, .values = {(uint8_t *)stored, sizeof stored}};
    const Collation *collation = collation_of_type(&field->type);
    char room[NUMBER_TEXT_SIZE];
    Value own;
    if (!value_read(&column, 0, scratch, &own, error))
        return false;
    if (collation && own.kind == VALUE_INTEGER)
        own = value_of_text(format_signed(own.integer, room));
    *order = collation                ? collation->compare(collation, own.bytes, value->bytes)
             : own.kind == VALUE_TEXT ? 1
                                      : compare_numbers(&own, value);
    return true;
}

// Moves `*low` up to the first rank whose value compares above `least`.
static bool bisect(const Field *field, const Value *value, int least, Buffer *scratch,
                   __int128 *low, Error *error) {
    for (__int128 end = (__int128)field_ranks(field).high + 1; *low < end;) {
        __int128 middle = *low + (end - *low) / 2;
        int order;
        if (!compare_rank(field, (int64_t)middle, value, scratch, &order, error))
            return false;
        if (ORDER(order, 0) > least)
            end = middle;
        else
            *low = middle + 1;
    }
    return true;
}

// A join asks for each of its rows, and mostly with an integer.
static bool is_own_rank(const Field *field, const Value *value, __int128 *rank) {
    TypeKind kind = field->type.kind;
    uint64_t digits;
    if (value->kind == VALUE_INTEGER)
        *rank = value->integer;
    else if (value->kind == VALUE_TEXT && text_to_u64(value->bytes, &digits))
        *rank = digits;
    else
        return false;
    *rank -= is_wide_unsigned(&field->type) ? SIGN : 0;
    return kind == TYPE_BOOL || kind == TYPE_INT || kind == TYPE_UINT || kind == TYPE_DURATION;
}

bool ranks_equal_to(const Field *field, const Value *value, RankSpan *span, Error *error) {
    if (is_own_rank(field, value, &span->first)) {
        span->end = span->first + 1;
        return true;
    }
    Buffer scratch = {0};
    span->first = field_ranks(field).low;
    bool ok = bisect(field, value, -1, &scratch, &span->first, error);
    span->end = span->first;
    ok = ok && bisect(field, value, 0, &scratch, &span->end, error);
    buffer_free(&scratch);
    return ok;
}
