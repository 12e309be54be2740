// A byte for each key, small enough to stay in the processor's cache when the set behind it is not.
// It rules out most keys that are absent.
#pragma once

#include "util/bytes.h"

#include <stdlib.h>

typedef struct {
    uint64_t *words;
    size_t word_count;
} KeyFilter;

// False without memory. The owner frees `words`.
static inline bool key_filter_init(KeyFilter *filter, size_t key_count) {
    filter->word_count = key_count / sizeof *filter->words + 1;
    filter->words = calloc(filter->word_count, sizeof *filter->words);
    return filter->words != NULL;
}

// The high bits of a key's hash choose a word, and the low ones two bits in it.
static inline uint64_t *key_filter_word(const KeyFilter *filter, uint32_t hash) {
    return &filter->words[((uint64_t)hash * filter->word_count) >> 32];
}

static inline uint64_t key_filter_bits(uint32_t hash) {
    return UINT64_C(1) << (hash & 63) | UINT64_C(1) << (hash >> 6 & 63);
}

static inline void key_filter_add(KeyFilter *filter, uint32_t hash) {
    *key_filter_word(filter, hash) |= key_filter_bits(hash);
}

static inline bool key_filter_may_have(const KeyFilter *filter, uint32_t hash) {
    return (~*key_filter_word(filter, hash) & key_filter_bits(hash)) == 0;
}
