// Reduces a value to what it has in common with all that may equal it.
#include "columnar/value/match.h"

#include "columnar/key.h"
#include "columnar/value/collation.h"
#include "columnar/value/parts.h"
#include "util/hash.h"

#include <float.h>
#include <math.h>

// SQLite keeps 15 digits of a REAL in text, and does not round exactly either way. So numbers go by
// the first 32 bits of their fractions.
#define ROUGH_STEP (UINT64_C(1) << 20)
#define ROUGH_MARGIN 256
#define SMALLEST_ROUGH 1e-290
#define LARGEST_ROUGH 1e290

#define NULL_STAND_IN UINT64_C(0x7ff8a5a5a5a5a5a5) // a NaN, and an unlikely integer

static uint64_t hash_integer(uint64_t seed, uint64_t value) {
    return hash_mix(hash_mix(seed ^ value));
}

static uint64_t hash_real(uint64_t seed, double real) {
    bool is_whole = real >= -0x1p63 && real < 0x1p63 && real == (double)(int64_t)real;
    return hash_integer(seed, is_whole ? (uint64_t)(int64_t)real : load_u64(&real));
}

// A whole number of up to 32 bits lies in the middle of its class.
static uint64_t rough_class(double real, int64_t shift) {
    return fabs(real) < DBL_MIN * 0x1p20
               ? 0
               : (load_u64(&real) + ROUGH_STEP / 2 + (uint64_t)shift) / ROUGH_STEP;
}

static Bytes up_to_nul(Bytes text) {
    const uint8_t *nul = text.size ? memchr(text.data, 0, text.size) : NULL;
    return (Bytes){text.data, nul ? (size_t)(nul - text.data) : text.size};
}

static double number_in(Bytes text) {
    Numeral numeral;
    return numeral_parse(without_spaces(up_to_nul(text)), &numeral)
               ? float_to_double(float_from_numeral(&numeral, sizeof(double)), sizeof(double))
               : 0;
}

// NOCASE stops at a NUL. The bit that tells the cases apart is set in every byte.
static uint64_t hash_folded(uint64_t hash, Bytes text) {
    text = key_trim(up_to_nul(text));
    uint64_t tail = 0;
    size_t at = 0;
    for (; at + sizeof hash <= text.size; at += sizeof hash)
        hash = hash_mix(hash ^ (load_u64(text.data + at) | EIGHT_TIMES(0x20)));
    for (; at < text.size; at++)
        tail = tail << 8 | text.data[at] | 0x20;
    return hash_integer(hash, tail);
}

static uint64_t hash_text(uint64_t seed, const Field *field, Matching matching, Bytes text) {
    if (matching == MATCH_COLLATED) {
        const Collation *collation = collation_of_type(&field->type);
        return hash_integer(seed, collation->hash(collation, text));
    }
    return matching == MATCH_BYTES    ? hash_folded(seed, text)
           : matching == MATCH_NUMBER ? hash_real(seed, number_in(text))
                                      : hash_integer(seed, rough_class(number_in(text), 0));
}

static uint64_t hash_value(uint64_t seed, const Field *field, Matching matching,
                           const Value *value) {
    switch (value->kind) {
    case VALUE_INTEGER:
        return hash_integer(seed, (uint64_t)value->integer);
    case VALUE_REAL:
        return hash_real(seed, value->real);
    case VALUE_TEXT:
        return hash_text(seed, field, matching, value->bytes);
    case VALUE_BLOB:
        return key_hash(seed, value->bytes);
    default:
        return hash_integer(seed, NULL_STAND_IN);
    }
}

bool match_hash_value(const Field *field, Matching matching, const Value *value, uint64_t *hash) {
    if (matching != MATCH_ROUGHLY) {
        *hash = hash_value(*hash, field, matching, value);
        return true;
    }
    double real = value->kind == VALUE_REAL ? value->real : (double)value->integer;
    if ((real != 0 && fabs(real) < SMALLEST_ROUGH) || fabs(real) > LARGEST_ROUGH ||
        rough_class(real, -ROUGH_MARGIN) != rough_class(real, ROUGH_MARGIN))
        return false;
    *hash = hash_integer(*hash, rough_class(real, 0));
    return true;
}

bool match_hash_slots(const Column *column, Matching matching, size_t first, size_t count,
                      uint64_t *hashes, Buffer *scratch, Error *error) {
    const Field *field = column->field;
    bool is_word = (field->type.kind == TYPE_INT || field->type.kind == TYPE_UINT) &&
                   field->type.width == sizeof(uint64_t);
    for (size_t i = 0, slot = first; i < count; i++, slot++) {
        Value value;
        if (column_is_null(column, slot))
            hashes[i] = hash_integer(hashes[i], NULL_STAND_IN);
        else if (is_word)
            hashes[i] = hash_integer(hashes[i], load_u64(column_bytes(column, slot).data));
        else if (field->type.kind == TYPE_STRING)
            hashes[i] = hash_text(hashes[i], field, matching, column_bytes(column, slot));
        else if (value_read(column, slot, scratch, &value, error))
            hashes[i] = hash_value(hashes[i], field, matching, &value);
        else
            return false;
    }
    return true;
}
