// The options of functions and of virtual tables, which are spelled alike everywhere.
#pragma once

#include "util/arena.h"

typedef enum {
    OPTION_TEXT,
    OPTION_BOOLEAN, // true, on, yes or 1; false, off, no or 0
    OPTION_COUNT,   // above 0
    OPTION_SIZE,    // in bytes and above 0, with an optional unit: 256MiB
    OPTION_AGE,     // in seconds, with a unit: 7d
    OPTION_CHOICE,  // one of `choices`, whose position is the number
} OptionKind;

typedef struct {
    const char *name;
    OptionKind kind;
    const char *fallback;       // the value when none is given, or NULL
    uint64_t most;              // of a count or a size; 0 for no limit
    const char *const *choices; // in lower case, and ended by NULL
} Option;

typedef struct {
    const char *text; // NULL if it was not given and has no fallback
    uint64_t number;  // 0 then, and for OPTION_TEXT
} OptionValue;

// Reads one value, or the fallback if `text` is NULL. Words and the units of sizes ignore case.
MUST_USE bool option_read(const Option *option, const char *text, OptionValue *value, Error *error);

// Both fill one of `values` for each of `options`, and refuse an unknown name with the known ones.
// A function's arguments are 'name=value'.
MUST_USE bool options_parse(const char *const *texts, size_t text_count, const Option *options,
                            size_t option_count, Arena *arena, OptionValue *values, Error *error);
// Those of CREATE VIRTUAL TABLE may be quoted, and the first `positional_count` need no name.
MUST_USE bool options_parse_declared(const char *const *texts, size_t text_count,
                                     const Option *options, size_t option_count,
                                     size_t positional_count, Arena *arena, OptionValue *values,
                                     Error *error);
