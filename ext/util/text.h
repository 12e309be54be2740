// Characters and text, the same under every locale.
#pragma once

#include "util/buffer.h"

static inline bool is_digit(int character) {
    return character >= '0' && character <= '9';
}

// Long numbers, as in embeddings, are read eight characters at a time.
#define EIGHT_TIMES(byte) (0x0101010101010101U * (byte))

static inline bool are_eight_digits(const uint8_t *at) {
    uint64_t values = load_u64(at) ^ EIGHT_TIMES('0');
    return !((values | (values + EIGHT_TIMES(0x76))) & EIGHT_TIMES(0x80));
}

static inline bool is_space(uint8_t character) {
    return character == ' ' || (character >= '\t' && character <= '\r');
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

// The size of the well-formed multi-byte character at `at`, or 0.
size_t text_character_size(const uint8_t *at, size_t available);
bool text_is_utf8(Bytes text);

// Copies the text to `to`, and says whether it is UTF-8. Two overlapping words cover a short text,
// which is cheaper than two calls.
static inline bool text_copy_utf8(Bytes text, uint8_t *to) {
    uint64_t seen;
    if (text.size >= 8 && text.size <= 16) {
        uint64_t head = load_u64(text.data), tail = load_u64(text.data + text.size - 8);
        memcpy(to, &head, sizeof head);
        memcpy(to + text.size - 8, &tail, sizeof tail);
        seen = head | tail;
    } else if (text.size >= 4 && text.size < 8) {
        uint32_t head = load_u32(text.data), tail = load_u32(text.data + text.size - 4);
        memcpy(to, &head, sizeof head);
        memcpy(to + text.size - 4, &tail, sizeof tail);
        seen = head | tail;
    } else {
        if (text.size)
            memcpy(to, text.data, text.size);
        return text_is_utf8(text);
    }
    return !(seen & EIGHT_TIMES(0x80)) || text_is_utf8(text);
}

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
// Ignores the case of ASCII letters. `word` is in lower case.
bool text_is_word(Bytes text, const char *word);

// Decimal digits only: no sign, no spaces, no overflow.
MUST_USE bool text_to_u64(Bytes text, uint64_t *value);

// Appends `text` with each %XX decoded. A % that starts no such pair stays as it is.
void text_percent_decode(Bytes text, Buffer *out);
