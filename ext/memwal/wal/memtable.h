// The rows of a run of WAL entries. The WAL is the truth, so a MemTable may be dropped at any time
// and replayed later. A zeroed one is empty.
#pragma once

#include "columnar/column.h"

typedef struct {
    Buffer batches; // Batch, none of them empty, in arrival order
    size_t row_count;
    size_t byte_count;
    uint64_t after;   // it holds the entries above this position
    uint64_t through; // up to this one
} MemTable;

// Frees the rows, and starts again above that position.
void memtable_reset(MemTable *table, uint64_t after);

// On success the batch is the MemTable's, and the caller's copy is zeroed.
MUST_USE bool memtable_adopt(MemTable *table, Batch *batch, Error *error);

// About what a batch takes beside its rows: a struct and the smallest buffers for each field.
static inline size_t memtable_batch_overhead(const Schema *schema) {
    return schema->message_count * 256;
}

// For rows that come from storage, which no setting of ours has bounded.
MUST_USE bool memtable_check_limits(const MemTable *table, Error *error);

static inline const Batch *memtable_batches(const MemTable *table) {
    return BUFFER_ITEMS(&table->batches, Batch);
}

static inline size_t memtable_batch_count(const MemTable *table) {
    return BUFFER_COUNT(&table->batches, Batch);
}
