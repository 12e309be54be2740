#pragma once

#include "util/buffer.h"

static inline bool is_digit(int character) {
    return character >= '0' && character <= '9';
}

// -1 if the character is no hexadecimal digit.
static inline int hex_value(uint8_t character) {
    if (is_digit(character))
        return character - '0';
    int lower = character | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

// Either may be NULL, which equals only NULL.
static inline bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool text_is_utf8(Bytes text);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

// Decimal digits only: no sign, no spaces, no overflow.
MUST_USE bool text_to_u64(Bytes text, uint64_t *value);

// Appends `text` with each %XX decoded. A % that starts no such pair stays as it is.
void text_percent_decode(Bytes text, Buffer *out);
