// Floats of 2, 4 and 8 bytes. The C library does the hard cases, but is never asked to read a
// decimal point or trusted to write one, since that is where the locale comes in.
#include "columnar/value/number.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    HALF_SIGN = 0x8000,
    HALF_INFINITY = 0x7c00,
    HALF_NAN = 0x7e00,
    HALF_FRACTION_BITS = 10,
    HALF_SMALLEST_EXPONENT = -14,
    DIGITS_IN_U64 = 19,
    DIGITS_OF_DOUBLE = 17,
    DIGITS_OF_NARROW_TIE = 120, // a number halfway between two narrow floats has no more
    DIGITS_OF_DOUBLE_TIE = 800,
};

static const double exact_powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                      1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                      1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static uint64_t half_from_double(double number) {
    uint64_t sign = signbit(number) ? HALF_SIGN : 0;
    double size = fabs(number);
    if (!(size < 0x1p16))
        return sign | (isnan(number) ? HALF_NAN : HALF_INFINITY);
    int exponent = size < 0x1p-14 ? HALF_SMALLEST_EXPONENT : ilogb(size);
    // The leading bit, and a carry out of the fraction, add themselves to the exponent.
    uint64_t steps = (uint64_t)rint(ldexp(size, HALF_FRACTION_BITS - exponent));
    return sign | (((uint64_t)(exponent - HALF_SMALLEST_EXPONENT) << HALF_FRACTION_BITS) + steps);
}

static double half_to_double(uint64_t bits) {
    int exponent = (int)((bits & HALF_INFINITY) >> HALF_FRACTION_BITS);
    int fraction = (int)(bits & ((1U << HALF_FRACTION_BITS) - 1));
    double size = fraction * 0x1p-24;
    if ((bits & HALF_INFINITY) == HALF_INFINITY)
        size = fraction ? NAN : INFINITY;
    else if (exponent)
        size = ldexp(fraction + (1 << HALF_FRACTION_BITS), exponent - 25);
    return bits & HALF_SIGN ? -size : size;
}

uint64_t float_from_double(double number, uint32_t width) {
    if (width == sizeof(double))
        return load_u64(&number);
    if (width == sizeof(float))
        return load_u32(&(float){(float)number});
    return half_from_double(number);
}

double float_to_double(uint64_t bits, uint32_t width) {
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } number = {bits};
    if (width == sizeof(double))
        return number.wide;
    return width == sizeof(float) ? number.narrow : half_to_double(bits);
}

static double nearest_double(const Numeral *numeral) {
    char text[DIGITS_OF_DOUBLE_TIE + NUMBER_TEXT_SIZE], room[NUMBER_TEXT_SIZE];
    size_t length = numeral_length(numeral), kept = size_min(length, DIGITS_OF_DOUBLE_TIE);
    for (size_t i = 0; i < kept; i++)
        text[i] = (char)('0' + numeral_digit(numeral, i));
    // The digits that were cut are not all zeros, and nothing else about them matters.
    if (kept < length)
        text[kept++] = '1';
    Bytes exponent = format_signed(numeral->exponent + (int64_t)(length - kept), room);
    text[kept++] = 'e';
    memcpy(text + kept, exponent.data, exponent.size);
    text[kept + exponent.size] = 0;
    return strtod(text, NULL);
}

// Writes the first `count` digits of a positive number, rounded, and returns the first one's power.
static int leading_digits(double number, int count, char *digits) {
    char text[DIGITS_OF_NARROW_TIE + NUMBER_TEXT_SIZE];
    snprintf(text, sizeof text, "%.*e", count - 1, number);
    const char *mark = strrchr(text, 'e');
    digits[0] = text[0];
    memcpy(digits + 1, mark - (count - 1), (size_t)count - 1);
    return (int)strtol(mark + 1, NULL, 10);
}

// The sign of |numeral| - tie.
static int compare_with_tie(const Numeral *numeral, double tie) {
    char digits[DIGITS_OF_NARROW_TIE];
    size_t length = numeral_length(numeral);
    int64_t order =
        numeral->exponent + (int64_t)length - 1 - leading_digits(tie, DIGITS_OF_NARROW_TIE, digits);
    for (size_t i = 0; !order && i < DIGITS_OF_NARROW_TIE; i++)
        order = (i < length ? (int)numeral_digit(numeral, i) : 0) - (digits[i] - '0');
    return order ? (order > 0) - (order < 0) : length > DIGITS_OF_NARROW_TIE;
}

// Rounding twice goes wrong only when the double lies exactly between two narrow floats.
static uint64_t round_carefully(const Numeral *numeral, uint32_t width) {
    double nearest = nearest_double(numeral);
    uint64_t bits = float_from_double(nearest, width);
    if (width == sizeof(double))
        return bits;
    uint64_t below = float_from_double(nextafter(nearest, 0), width);
    uint64_t above = float_from_double(nextafter(nearest, INFINITY), width);
    // A tie has few bits, so an odd double is only beside one.
    if (below == above || load_u64(&nearest) % 2)
        return bits;
    int order = compare_with_tie(numeral, nearest);
    if (order == 0)
        return bits;
    return order < 0 ? below : above;
}

static uint64_t add_digits(uint64_t number, Bytes digits) {
    size_t i = 0;
    for (; digits.size - i >= 8; i += 8) {
        // Neighbours merge into groups of two digits, then four, then eight.
        uint64_t groups = load_u64(digits.data + i) ^ EIGHT_TIMES('0');
        groups = (groups * 10 + (groups >> 8)) & 0x00ff00ff00ff00ffU;
        groups = (groups * 100 + (groups >> 16)) & 0x0000ffff0000ffffU;
        number = number * 100000000 + (uint32_t)(groups * 10000 + (groups >> 32));
    }
    for (; i < digits.size; i++)
        number = number * 10 + (digits.data[i] - (unsigned)'0');
    return number;
}

// Most numbers need one multiplication or division.
static bool round_quickly(const Numeral *numeral, uint32_t width, uint64_t *bits) {
    size_t length = numeral_length(numeral);
    size_t power = (size_t)llabs(numeral->exponent);
    if (length > DIGITS_IN_U64 || power >= COUNT_OF(exact_powers))
        return false;
    uint64_t digits = add_digits(add_digits(0, numeral->whole), numeral->fraction);
    double estimate = numeral->exponent < 0 ? (double)digits / exact_powers[power]
                                            : (double)digits * exact_powers[power];
    *bits = float_from_double(estimate, width);
    if (width == sizeof(double))
        return digits <= (uint64_t)LARGEST_EXACT_REAL;
    // The estimate is off by two roundings at most, which matters only right beside a tie.
    return float_from_double(estimate * (1 - 0x1p-50), width) ==
           float_from_double(estimate * (1 + 0x1p-50), width);
}

uint64_t float_from_numeral(const Numeral *numeral, uint32_t width) {
    uint64_t bits;
    if (!round_quickly(numeral, width, &bits))
        bits = round_carefully(numeral, width);
    return numeral->negative ? bits | (uint64_t)1 << (width * 8 - 1) : bits;
}

// digits * 10^exponent
typedef struct {
    uint64_t digits;
    int exponent;
} Scaled;

// 17 digits, which for a narrow float need not all be right.
static Scaled approximate(double size, uint32_t width) {
    if (width < sizeof(double)) {
        int exponent = (int)floor(log10(size)) - (DIGITS_OF_DOUBLE - 1);
        return (Scaled){(uint64_t)(size * pow(10, -exponent)), exponent};
    }
    char digits[DIGITS_OF_DOUBLE];
    Scaled scaled = {0, leading_digits(size, DIGITS_OF_DOUBLE, digits) - (DIGITS_OF_DOUBLE - 1)};
    for (size_t i = 0; i < sizeof digits; i++)
        scaled.digits = scaled.digits * 10 + (uint64_t)(digits[i] - '0');
    return scaled;
}

static Scaled without_zeros(Scaled scaled) {
    while (scaled.digits && scaled.digits % 10 == 0)
        scaled = (Scaled){scaled.digits / 10, scaled.exponent + 1};
    return scaled;
}

static bool reads_as(Scaled scaled, uint32_t width, uint64_t bits) {
    char room[NUMBER_TEXT_SIZE];
    Numeral numeral = {.whole = format_unsigned(scaled.digits, room), .exponent = scaled.exponent};
    return scaled.digits && float_from_numeral(&numeral, width) == bits;
}

// A normal float with a form this short has it as its rounding to that many digits.
static int fewest_digits_to_try(double size, uint32_t width) {
    if (width == sizeof(double))
        return size >= DBL_MIN ? DBL_DIG : 1;
    return width == sizeof(float) && size >= FLT_MIN ? FLT_DIG : 1;
}

static Scaled shortest(double size, uint32_t width) {
    uint64_t bits = float_from_double(size, width);
    Scaled full = approximate(size, width);
    for (int cut = DIGITS_OF_DOUBLE - fewest_digits_to_try(size, width); cut > 0; cut--) {
        uint64_t step = (uint64_t)exact_powers[cut], down = full.digits / step;
        bool up_is_nearer = full.digits % step + down % 2 > step / 2; // ties to even
        Scaled nearer = without_zeros((Scaled){down + up_is_nearer, full.exponent + cut});
        if (reads_as(nearer, width, bits))
            return nearer;
        Scaled farther = without_zeros((Scaled){down + !up_is_nearer, full.exponent + cut});
        if (reads_as(farther, width, bits))
            return farther;
    }
    return without_zeros(full);
}

// Writes the digits with a point after the first `point` of them, adding zeros to reach it.
static char *put_positional(char *at, Bytes digits, int point) {
    int end = (int)digits.size > point ? (int)digits.size : point + 1;
    for (int i = point > 0 ? 0 : point - 1; i < end; i++) {
        if (i == point)
            *at++ = '.';
        *at++ = (char)(i >= 0 && i < (int)digits.size ? digits.data[i] : '0');
    }
    return at;
}

Bytes format_float(double number, uint32_t width, char room[NUMBER_TEXT_SIZE]) {
    if (isnan(number))
        return bytes_of_text("NaN");
    if (isinf(number))
        return bytes_of_text(number < 0 ? "-Infinity" : "Infinity");
    char digit_room[NUMBER_TEXT_SIZE], *at = room;
    Scaled scaled = number == 0 ? (Scaled){0} : shortest(fabs(number), width);
    Bytes digits = format_unsigned(scaled.digits, digit_room);
    int point = (int)digits.size + scaled.exponent;
    if (signbit(number))
        *at++ = '-';
    if (point > -4 && point < DIGITS_OF_DOUBLE) {
        at = put_positional(at, digits, point);
    } else {
        at = put_positional(at, digits, 1);
        at += snprintf(at, sizeof "e-324", "e%+d", (point - 1) % 1000);
    }
    return (Bytes){(const uint8_t *)room, (size_t)(at - room)};
}
