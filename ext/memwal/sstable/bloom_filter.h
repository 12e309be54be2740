// An SSTable's bloom_filter.bin: a split-block filter over Rust's default hash of each key.
#pragma once

#include "columnar/column.h"

#define BLOOM_FILTER_FILE "bloom_filter.bin"

enum {
    BLOOM_BLOCKS = 1024,
    BLOOM_BLOCK_WORDS = 8
};

// The file's content. A zeroed one is empty.
typedef struct {
    uint32_t blocks[BLOOM_BLOCKS][BLOOM_BLOCK_WORDS];
} BloomFilter;

// The key must have passed key_check_flushable.
uint64_t bloom_hash_key(const Schema *schema, const Batch *batch, size_t row);
void bloom_insert(BloomFilter *filter, uint64_t hash);
void bloom_insert_batch(BloomFilter *filter, const Schema *schema, const Batch *batch);
