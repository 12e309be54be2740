// The rows of a run of WAL entries. The WAL is the truth, so a MemTable may be dropped at any time
// and replayed later. A zeroed one is empty.
#pragma once

#include "columnar/row_source.h"
#include "util/vector.h"

// What entries show about the releases of Lance that write to their shard.
typedef enum {
    SIGN_NONE,
    SIGN_OF_OLD_LANCE, // rows of another writer that name no generation
    SIGN_OF_TAGS,      // rows that name one
} WriterSign;

// An entry with rows, or a cut of the newest epoch.
typedef struct {
    uint64_t position;
    uint64_t generation; // that it names, or 0
    uint64_t token;
    size_t batch_end; // the batches up to here are its own or earlier ones
    bool is_cut;
} EntryNote;

typedef struct {
    VECTOR(Batch) batches; // none of them empty, in arrival order
    size_t row_count;
    size_t byte_count;
    uint64_t after;                                 // it holds the entries above this position
    uint64_t through;                               // up to this one
    uint64_t lowest_generation, highest_generation; // that rows name; 0 if none does

    // The rest is for writers.
    VECTOR(EntryNote) notes;
    size_t highest_rows, highest_batches; // that name the highest generation
    uint64_t cut_generation;              // the highest that a cut names, or 0
    bool has_untagged_rows;
    WriterSign newest_sign;
    uint64_t last_epoch;
    uint64_t highest_base_version;
    uint64_t synced_through;  // the content of the entries up to here is durable
    uint64_t skipped_through; // rows up to here were passed over, since Lance has flushed them
} MemTable;

// Frees the rows, and starts again above that position.
void memtable_reset(MemTable *table, uint64_t after);

// On success the batch is the MemTable's, and the caller's copy is zeroed.
MUST_USE bool memtable_adopt(MemTable *table, Batch *batch, Error *error);

// The bitmap of a batch in the schema of WAL entries.
static inline const uint8_t *batch_tombstones(const Batch *batch) {
    return batch->columns[batch->schema->field_count - 1].values.data;
}

// About what a batch takes beside its rows: a struct and the smallest buffers for each field.
static inline size_t memtable_batch_overhead(const Schema *schema) {
    return schema->message_count * 256;
}

// For rows that come from storage, which no setting of ours has bounded.
MUST_USE bool memtable_check_limits(const MemTable *table, Error *error);

static inline const Batch *memtable_batches(const MemTable *table) {
    return table->batches.items;
}

static inline size_t memtable_batch_count(const MemTable *table) {
    return table->batches.count;
}

// Hands out the batches, oldest first, and frees each when it has been read, so that the reader's
// copy does not double the memory. The MemTable goes on counting their rows, and can take more
// entries once the source is closed.
MUST_USE bool memtable_source_open(MemTable *table, RowSource **source, Error *error);
