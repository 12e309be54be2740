// What a text must contain to match a pattern of LIKE or GLOB: its literal pieces, in their order
// and in either case. Text that has them may still not match.
#pragma once

#include "columnar/column.h"

typedef struct {
    const Bytes *pieces; // in lower case
    size_t count;
    bool starts_text; // the first piece does
} Pattern;

// Leaves it without pieces where it rules nothing out. False without memory.
MUST_USE bool pattern_parse(Bytes text, bool is_glob, Arena *memory, Pattern *pattern);

// Sets the bit of each slot of a STRING that has the pieces, of which there is at least one.
void pattern_mark(const Pattern *pattern, const Column *column, uint8_t *marks);
