// Numbers to and from text: exact, and the same under every locale.
#pragma once

#include "columnar/type.h"
#include "util/text.h"

// A double holds every integer up to this one.
#define LARGEST_EXACT_REAL 0x1p53

enum {
    NUMBER_TEXT_SIZE = 32
};

// A decimal number as written: its significant digits, as an integer, times 10^exponent.
typedef struct {
    bool negative;
    Bytes whole;    // the significant digits before the point
    Bytes fraction; // and after it; zero has neither
    int64_t exponent;
} Numeral;

// A sign, digits with an optional point, and an optional exponent. The result borrows `text`.
MUST_USE bool numeral_parse(Bytes text, Numeral *numeral);

static inline size_t numeral_length(const Numeral *numeral) {
    return numeral->whole.size + numeral->fraction.size;
}

static inline unsigned numeral_digit(const Numeral *numeral, size_t index) {
    size_t split = numeral->whole.size;
    return (index < split ? numeral->whole.data[index] : numeral->fraction.data[index - split]) -
           (unsigned)'0';
}

// Each returns the text that it wrote into `room`.
Bytes format_unsigned(uint64_t number, char room[NUMBER_TEXT_SIZE]);
Bytes format_signed(int64_t number, char room[NUMBER_TEXT_SIZE]);
// The fewest digits that read back as the same float of this width; or NaN, Infinity, -Infinity.
Bytes format_float(double number, uint32_t width, char room[NUMBER_TEXT_SIZE]);

// The bits of the nearest float of this width, ties to even; infinity if it is too large.
uint64_t float_from_double(double number, uint32_t width);
uint64_t float_from_numeral(const Numeral *numeral, uint32_t width);
double float_to_double(uint64_t bits, uint32_t width);
