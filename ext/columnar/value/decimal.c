// Decimals of 128 and 256 bits: two's complement integers that count units of 10^-scale.
#include "columnar/value/parts.h"

#include <float.h>

enum {
    LIMBS = 8,
    CHUNK_DIGITS = 9,
    CHUNK = 1000000000,
    MOST_DIGITS = 81 // whole chunks that cover 2^255
};

typedef struct {
    uint32_t limbs[LIMBS]; // least significant first
} Wide;

static void multiply_add(Wide *number, uint32_t factor, uint32_t addend) {
    uint64_t carry = addend;
    for (size_t i = 0; i < LIMBS; i++) {
        carry += (uint64_t)number->limbs[i] * factor;
        number->limbs[i] = (uint32_t)carry;
        carry >>= 32;
    }
}

static uint32_t take_lowest_chunk(Wide *number) {
    uint64_t rest = 0;
    for (size_t i = LIMBS; i-- > 0;) {
        rest = rest << 32 | number->limbs[i];
        number->limbs[i] = (uint32_t)(rest / CHUNK);
        rest %= CHUNK;
    }
    return (uint32_t)rest;
}

static void negate(Wide *number) {
    for (size_t i = 0; i < LIMBS; i++)
        number->limbs[i] = ~number->limbs[i];
    multiply_add(number, 1, 1);
}

bool decimal_append(Column *column, const Numeral *numeral, Error *error) {
    const Type *type = &column->field->type;
    size_t length = numeral_length(numeral);
    int64_t zeros = length ? numeral->exponent + type->scale : 0;
    if (zeros < 0)
        return fail(error, "it would have to be rounded to the scale of %d", type->scale);
    size_t total = length + (size_t)zeros;
    if (total > (size_t)type->precision)
        return fail(error, "it needs a precision of %zu digits, not %d", total, type->precision);
    Wide number = {0};
    for (size_t i = 0; i < total;) {
        uint32_t chunk = 0, factor = 1;
        for (; i < total && factor < CHUNK; i++, factor *= 10)
            chunk = chunk * 10 + (i < length ? numeral_digit(numeral, i) : 0);
        multiply_add(&number, factor, chunk);
    }
    if (numeral->negative)
        negate(&number);
    return column_append_fixed(column, &number, 1, error);
}

// Without leading zeros, so none for zero.
static Bytes to_digits(Wide number, uint8_t room[MOST_DIGITS]) {
    size_t at = MOST_DIGITS;
    while (at && memcmp(&number, &(Wide){0}, sizeof number) != 0) {
        uint32_t chunk = take_lowest_chunk(&number);
        for (size_t i = 0; i < CHUNK_DIGITS; i++, chunk /= 10)
            room[--at] = (uint8_t)('0' + chunk % 10);
    }
    while (at < MOST_DIGITS && room[at] == '0')
        at++;
    return (Bytes){room + at, MOST_DIGITS - at};
}

static void append_zeros(Buffer *out, size_t count) {
    for (size_t i = 0; i < count; i++)
        buffer_append_u8(out, '0');
}

void decimal_format(const Type *type, Bytes stored, Buffer *out) {
    bool negative = stored.data[stored.size - 1] >> 7;
    Wide number;
    memset(&number, negative ? UINT8_MAX : 0, sizeof number);
    memcpy(&number, stored.data, stored.size);
    if (negative) {
        negate(&number);
        buffer_append_u8(out, '-');
    }
    uint8_t room[MOST_DIGITS];
    Bytes digits = to_digits(number, room);
    size_t places = type->scale > 0 ? (size_t)type->scale : 0;
    size_t fraction = size_min(places, digits.size), whole = digits.size - fraction;
    buffer_append(out, digits.data, whole);
    if (whole == 0)
        buffer_append_u8(out, '0');
    else if (type->scale < 0)
        append_zeros(out, (size_t)-type->scale);
    if (places) {
        buffer_append_u8(out, '.');
        append_zeros(out, places - fraction);
        buffer_append(out, digits.data + whole, fraction);
    }
}

// Up to 10^DBL_DIG.
static const int64_t powers[] = {1,
                                 10,
                                 100,
                                 1000,
                                 10000,
                                 100000,
                                 1000000,
                                 10000000,
                                 100000000,
                                 1000000000,
                                 10000000000,
                                 100000000000,
                                 1000000000000,
                                 10000000000000,
                                 100000000000000,
                                 1000000000000000};

// The zeros that a negative scale puts after the stored digits.
static int64_t implied_zeros(const Type *type) {
    return type->scale < 0 ? -(int64_t)type->scale : 0;
}

bool decimal_is_narrow(const Type *type) {
    return type->precision + implied_zeros(type) <= DBL_DIG;
}

bool decimal_is_number(const Type *type, Bytes stored) {
    if (!decimal_is_narrow(type))
        return false;
    int64_t units = (int64_t)load_u64(stored.data), bound = powers[DBL_DIG - implied_zeros(type)];
    for (size_t at = sizeof units; at < stored.size; at += sizeof units)
        if (load_u64(stored.data + at) != (units < 0 ? UINT64_MAX : 0))
            return false;
    return units > -bound && units < bound;
}

Value decimal_read(const Type *type, Bytes stored) {
    int64_t units = (int64_t)load_u64(stored.data);
    if (type->scale <= 0 || units == 0)
        return (Value){VALUE_INTEGER, .integer = units * powers[implied_zeros(type)]};
    if (type->scale <= DBL_DIG) {
        int64_t one = powers[type->scale];
        return units % one ? (Value){VALUE_REAL, .real = (double)units / (double)one}
                           : (Value){VALUE_INTEGER, .integer = units / one};
    }
    char room[NUMBER_TEXT_SIZE];
    Numeral numeral = {units < 0, format_unsigned((uint64_t)(units < 0 ? -units : units), room),
                       .exponent = -type->scale};
    uint64_t bits = float_from_numeral(&numeral, sizeof(double));
    return (Value){VALUE_REAL, .real = float_to_double(bits, sizeof(double))};
}
