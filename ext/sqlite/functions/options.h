// The 'name=value' arguments of the maintenance functions.
#pragma once

#include "util/arena.h"

typedef enum {
    OPTION_TEXT,
    OPTION_BOOLEAN, // true or false
    OPTION_COUNT,   // above 0
    OPTION_SIZE,    // in bytes and above 0, with an optional unit: 256MiB
    OPTION_AGE,     // in seconds, with a unit: 7d
} OptionKind;

typedef struct {
    const char *name;
    OptionKind kind;
    const char *fallback; // the value when none is given, or NULL
} Option;

typedef struct {
    const char *text; // NULL if it was not given and has no fallback
    uint64_t number;  // 0 then, and for OPTION_TEXT
} OptionValue;

// Fills one of `values` for each of `options`. An unknown name is refused with the known ones.
MUST_USE bool options_parse(const char *const *texts, size_t text_count, const Option *options,
                            size_t option_count, Arena *arena, OptionValue *values, Error *error);
