// Takes the values of a column in any order, and gives them to a B-tree's writer in Lance's. What
// passes `max_bytes` is sorted in runs, which wait in a temporary file to be merged.
#pragma once

#include "table/index/btree_write.h"

// Set the first two members and zero the rest.
typedef struct {
    BtreeWriter *writer;
    size_t max_bytes;

    // The run in memory, by row. Sort keys that are bytes lie end to end in `key_bytes`.
    VECTOR(KeyEntry) entries;
    VECTOR(uint64_t) ids;
    VECTOR(Bytes) keys;
    Buffer key_bytes;

    Spill runs;
    VECTOR(size_t) run_ends;
} BtreeSorter;

// Optional: makes room for about so many values at once.
void btree_sorter_expect(BtreeSorter *sorter, uint64_t count);
// Adds `count` slots from `start`, which are not NULL, with one id for each.
MUST_USE bool btree_sorter_add(BtreeSorter *sorter, const Column *column, size_t start,
                               size_t count, const uint64_t *ids, Error *error);
// Also finishes the writer.
MUST_USE bool btree_sorter_finish(BtreeSorter *sorter, Error *error);
void btree_sorter_free(BtreeSorter *sorter);
