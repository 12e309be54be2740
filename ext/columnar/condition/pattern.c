// Looks for a pattern's longest piece in all the text of a column at once, and for the others only
// in the slots that have it.
#include "columnar/condition/pattern.h"

#include "columnar/key.h"
#include "util/text.h"

enum {
    CASE_BIT = 'a' - 'A',
    // SQLite reads U+FFFE and U+FFFF as U+FFFD, and all three start with these bytes.
    SPECIALS_FIRST = 0xef,
    SPECIALS_SECOND = 0xbf
};

typedef uint8_t Lanes __attribute__((vector_size(16)));

bool pattern_parse(Bytes text, bool is_glob, Arena *memory, Pattern *pattern) {
    uint8_t *lower = (uint8_t *)arena_copy(memory, text);
    Bytes *pieces = ARENA_ARRAY(memory, Bytes, text.size / 2 + 1);
    *pattern = (Pattern){pieces};
    if (!lower || !pieces)
        return false;
    size_t size = text_is_utf8(text) ? strcspn((const char *)lower, is_glob ? "[" : "") : 0;
    for (size_t start = 0, i = 0; i <= size; i++) {
        if (lower[i] == SPECIALS_FIRST && lower[i + 1] == SPECIALS_SECOND)
            size = i;
        if (i < size && !strchr(is_glob ? "*?" : "%_", lower[i])) {
            lower[i] = key_lower(lower[i]);
            continue;
        }
        if (i > start) {
            pattern->starts_text |= start == 0;
            pieces[pattern->count++] = (Bytes){lower + start, i - start};
        }
        start = i + 1;
    }
    return true;
}

static bool is_at(const uint8_t *text, Bytes piece) {
    for (size_t i = 0; i < piece.size; i++)
        if (key_lower(text[i]) != piece.data[i])
            return false;
    return true;
}

// Where the piece first lies, from `at` on; otherwise the size of the text. It tries sixteen places
// at a time by the piece's first and last byte.
static size_t find(Bytes text, size_t at, Bytes piece) {
    uint8_t first = piece.data[0] | CASE_BIT, last = piece.data[piece.size - 1] | CASE_BIT;
    for (; at + piece.size + sizeof(Lanes) <= text.size; at += sizeof(Lanes)) {
        Lanes heads, tails;
        uint64_t hits[2];
        memcpy(&heads, text.data + at, sizeof heads);
        memcpy(&tails, text.data + at + piece.size - 1, sizeof tails);
        heads = (Lanes)(((heads | CASE_BIT) == first) & ((tails | CASE_BIT) == last)) & 1;
        memcpy(hits, &heads, sizeof hits);
        for (size_t half = 0; hits[0] | hits[1]; half++) {
            for (; hits[half]; hits[half] &= hits[half] - 1) {
                size_t place = at + 8 * half + (size_t)__builtin_ctzll(hits[half]) / 8;
                if (is_at(text.data + place, piece))
                    return place;
            }
        }
    }
    for (; at + piece.size <= text.size; at++)
        if (is_at(text.data + at, piece))
            return at;
    return text.size;
}

static bool has_pieces(const Pattern *pattern, Bytes text) {
    for (size_t i = 0, at = 0; i < pattern->count; at += pattern->pieces[i++].size) {
        Bytes piece = pattern->pieces[i];
        if (!i && pattern->starts_text ? piece.size > text.size || !is_at(text.data, piece)
                                       : (at = find(text, at, piece)) == text.size)
            return false;
    }
    return true;
}

void pattern_mark(const Pattern *pattern, const Column *column, uint8_t *marks) {
    Bytes all = {column->values.data, column_offset(column, column->length)};
    Bytes longest = pattern->pieces[0];
    for (size_t i = 1; i < pattern->count; i++)
        if (pattern->pieces[i].size > longest.size)
            longest = pattern->pieces[i];
    for (size_t slot = 0; slot < column->length; slot++) {
        bool is_proven = false;
        if (!pattern->starts_text) {
            size_t at = find(all, column_offset(column, slot), longest);
            if (at == all.size)
                return;
            while (column_offset(column, slot + 1) <= at)
                slot++;
            is_proven = pattern->count == 1 && at + longest.size <= column_offset(column, slot + 1);
        }
        if (is_proven || has_pieces(pattern, column_bytes(column, slot)))
            bitmap_set(marks, slot);
    }
}
