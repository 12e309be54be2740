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

MUST_USE bool record_sorter_add(RecordSorter *sorter, Bytes key, Bytes content, Error *error);
// After the last one.
MUST_USE bool record_sorter_finish(RecordSorter *sorter, Error *error);
// Then gives the content of each, which lasts until the sorter is freed. False after the last.
bool record_sorter_next(RecordSorter *sorter, Bytes *content);
