// One WAL entry: an Arrow stream whose metadata says who wrote it. Everything that writes or reads
// an entry does it here, so that a replay, a summary and a check agree on what is damaged.
#pragma once

#include "memwal/wal/memtable.h"
#include "table/manifest.h"
#include "util/rope.h"

#define WAL_GENERATION_KEY "generation"

typedef struct {
    uint64_t epoch;
    uint64_t generation;   // 0 is left out
    uint64_t base_version; // whose schema the rows have
    uint64_t token;        // random and above 0, so that its writer can tell it from any other
    bool is_synced;        // and so was every unflushed entry before it
    bool ends_move;        // a tombstone in it has waited for a row in another shard
} WalLabel;

// The entry borrows the batch.
MUST_USE bool wal_entry_encode(const Batch *batch, WalLabel label, Rope *entry, Error *error);
// With `next_generation` it is a cut: the entries that follow it name that generation or a later
// one.
MUST_USE bool wal_fence_encode(uint64_t epoch, uint64_t next_generation, Rope *entry, Error *error);
// A fence that takes the place of a flushed entry. For a reader of rows it is ERROR_ABSENT, like
// one that was deleted.
MUST_USE bool wal_emptied_encode(uint64_t epoch, Rope *entry, Error *error);

enum {
    WAL_LARGEST_FENCE_BYTES = 320 // Lance's take 200, or 264 with a long epoch
};

typedef enum {
    WAL_FRAMING, // it is a whole stream, so that its rows can be counted
    WAL_HEADER,  // and it names its writer's epoch
    WAL_VALUES,  // and every value is valid and fits the schema: a writer can replay it
} WalValidation;

typedef struct {
    bool has_epoch;
    uint64_t epoch;
    uint64_t generation;   // of the SSTable that its rows are meant for; 0 if it names none
    uint64_t base_version; // as in WalLabel; 0 if it names none, as only ours do
    uint64_t token;        // likewise
    bool is_synced, ends_move;
    uint64_t next_generation; // of a cut, which is a fence too; otherwise 0
    bool is_fence;            // it has no batches, which is all that Lance goes by
    bool is_emptied;          // it is a fence, but had rows until a vacuum
    bool has_empty_batch;     // we pass over such a batch, but Lance cannot replay it
    bool is_tied_to_blobs;    // only Lance can flush it
    bool is_ours;             // this library wrote it, in any release
    uint64_t row_count;
} WalEntry;

// WAL_VALUES needs the schema, and adds the batches to `rows` unless that is NULL. After a failure
// `rows` may hold some of them. The error does not name the file.
MUST_USE bool wal_entry_read(Bytes bytes, WalValidation validation, const Schema *schema,
                             MemTable *rows, WalEntry *entry, Error *error);

// The same with WAL_VALUES, so that a column which has a dropped one's id does not get its values.
// `schema` is derived from `base`, and `written` is the time of the entry's file.
MUST_USE bool wal_entry_read_rows(Bytes bytes, Instant written, Manifest *base,
                                  const Schema *schema, MemTable *rows, WalEntry *entry,
                                  Error *error);
