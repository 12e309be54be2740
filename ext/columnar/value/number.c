// Reads the digits of a number from text, and writes those of an integer.
#include "columnar/value/number.h"
#include "util/text.h"

// No text is long enough to bring a larger exponent back into any type's range.
#define EXPONENT_CEILING ((int64_t)1 << 50)

static Bytes take_digits(Bytes text, size_t *at) {
    size_t start = *at, end = start;
    while (text.size - end >= 8 && are_eight_digits(text.data + end))
        end += 8;
    while (end < text.size && is_digit(text.data[end]))
        end++;
    *at = end;
    return (Bytes){text.data + start, end - start};
}

// True after a minus.
static bool take_sign(Bytes text, size_t *at) {
    bool has_sign = *at < text.size && (text.data[*at] == '-' || text.data[*at] == '+');
    return has_sign && text.data[(*at)++] == '-';
}

static bool take_exponent(Bytes text, size_t *at, int64_t *exponent) {
    bool negative = take_sign(text, at);
    Bytes digits = take_digits(text, at);
    int64_t size = 0;
    for (size_t i = 0; i < digits.size && size < EXPONENT_CEILING; i++)
        size = size * 10 + (digits.data[i] - '0');
    *exponent = negative ? -size : size;
    return digits.size > 0;
}

static void drop_leading_zeros(Bytes *digits) {
    while (digits->size && digits->data[0] == '0')
        *digits = (Bytes){digits->data + 1, digits->size - 1};
}

static int64_t drop_trailing_zeros(Bytes *digits) {
    size_t size = digits->size;
    while (digits->size && digits->data[digits->size - 1] == '0')
        digits->size--;
    return (int64_t)(size - digits->size);
}

bool numeral_parse(Bytes text, Numeral *numeral) {
    if (text.size == 0)
        return false;
    size_t at = 0;
    bool negative = take_sign(text, &at);
    Bytes whole = take_digits(text, &at), fraction = {0};
    if (at < text.size && text.data[at] == '.') {
        at++;
        fraction = take_digits(text, &at);
    }
    int64_t exponent = 0;
    if (at < text.size && (text.data[at] == 'e' || text.data[at] == 'E')) {
        at++;
        if (!take_exponent(text, &at, &exponent))
            return false;
    }
    if (at != text.size || whole.size + fraction.size == 0)
        return false;

    drop_trailing_zeros(&fraction);
    exponent -= (int64_t)fraction.size;
    drop_leading_zeros(&whole);
    if (fraction.size == 0)
        exponent += drop_trailing_zeros(&whole);
    if (whole.size == 0)
        drop_leading_zeros(&fraction);
    *numeral = (Numeral){negative, whole, fraction, whole.size + fraction.size ? exponent : 0};
    return true;
}

Bytes format_unsigned(uint64_t number, char room[NUMBER_TEXT_SIZE]) {
    size_t at = NUMBER_TEXT_SIZE;
    do {
        room[--at] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    return (Bytes){(const uint8_t *)room + at, NUMBER_TEXT_SIZE - at};
}

Bytes format_signed(int64_t number, char room[NUMBER_TEXT_SIZE]) {
    if (number >= 0)
        return format_unsigned((uint64_t)number, room);
    Bytes digits = format_unsigned(-(uint64_t)number, room);
    room[NUMBER_TEXT_SIZE - digits.size - 1] = '-';
    return (Bytes){digits.data - 1, digits.size + 1};
}
