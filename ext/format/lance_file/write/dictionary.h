// Values that repeat, stored once for a page.
#pragma once

#include "format/lance_file/write/page.h"

typedef struct {
    size_t count;   // 0 where the values repeat too little
    Buffer block;   // the distinct values, as the page stores them
    Buffer indices; // a uint32 for each slot
} Dictionary;

// The caller frees the dictionary whatever the outcome.
MUST_USE bool dictionary_build(const Page *page, Dictionary *dictionary, Error *error);
void dictionary_free(Dictionary *dictionary);
