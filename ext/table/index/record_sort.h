// Sorts records by keys of bytes, and keeps those with equal keys in the order in which they came.
// What passes a bound of memory is sorted in runs, which wait in a temporary file to be merged.
#pragma once

#include "table/index/key_order.h"
#include "util/spill.h"
#include "util/vector.h"

typedef struct {
    const uint8_t *next, *end;
    Bytes key, content;
} SortedRun;

// A zeroed one is empty.
typedef struct {
    size_t most;   // 0, or how many of the first records are wanted; no others are given
    Buffer cutoff; // empty, or the key from which on none is
    size_t given;

    Buffer records; // of the run in memory
    VECTOR(KeyEntry) entries;
    VECTOR(Bytes) keys;
    size_t next_entry;

    Spill spilled;
    bool cannot_spill; // so all stays in memory, as under SQLite's `temp_store = MEMORY`
    VECTOR(size_t) run_ends;
    VECTOR(SortedRun) heap;
    size_t unreleased;
} RecordSorter;

// Leaves it zeroed.
void record_sorter_free(RecordSorter *sorter);

// Optional: tells that a record need not be made.
static inline bool record_sorter_wants(const RecordSorter *sorter, Bytes key) {
    return !sorter->cutoff.size || bytes_compare(key, buffer_bytes(&sorter->cutoff)) < 0;
}

MUST_USE bool record_sorter_add(RecordSorter *sorter, Bytes key, Bytes content, Error *error);
// After the last one.
MUST_USE bool record_sorter_finish(RecordSorter *sorter, Error *error);
// Then gives the content of each, which lasts until the sorter is freed. False after the last.
bool record_sorter_next(RecordSorter *sorter, Bytes *content);
