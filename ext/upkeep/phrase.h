// Figures for the sentences of advice.
#pragma once

#include <stdint.h>

typedef struct {
    char text[64];
} Phrase;

// Such as "1 row" and "6,500 rows", and "9.6 MB".
Phrase phrase_count(uint64_t count, const char *noun);
Phrase phrase_bytes(uint64_t bytes);
