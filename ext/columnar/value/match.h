// Hashes on which two SQL values agree whenever `=` may take them for equal, for joins. Values that
// agree may still differ, so whoever finds rows by them tests each again.
#pragma once

#include "columnar/value/value.h"

typedef enum {
    MATCH_ANYTHING, // the value tells nothing
    MATCH_NUMBER,   // text stands for the number that it spells, or for 0
    MATCH_BYTES,    // text is folded, as NOCASE and RTRIM would
    MATCH_COLLATED, // text goes by the collation of the column's type
    MATCH_ROUGHLY,  // text against a number, which either may have been turned into
} Matching;

// A column, and how it is compared.
typedef struct {
    size_t column;
    Matching matching;
} MatchTerm;

// Each of these folds a value into `*hash`. NULL agrees with NULL.

// False for a value that is too near the edge of its class for MATCH_ROUGHLY.
MUST_USE bool match_hash_value(const Field *field, Matching matching, const Value *value,
                               uint64_t *hash);
// For `count` slots from `first` on, each with its own hash.
MUST_USE bool match_hash_slots(const Column *column, Matching matching, size_t first, size_t count,
                               uint64_t *hashes, Buffer *scratch, Error *error);
