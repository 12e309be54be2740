// The rows of a view, as one source made of all its parts. precedence.h says which of them stand. A
// key that lies in two shards comes twice, as in Lance.
#pragma once

#include "memwal/view/view.h"
#include "table/rows/table_scan.h"

typedef struct Merge Merge;

typedef enum {
    PART_TRANSACTION,
    PART_WAL,
    PART_SSTABLE,
    PART_BASE,
} PartKind;

// Where the rows of a batch lie.
typedef struct {
    PartKind kind;
    ShardId shard;        // not for the base table
    uint64_t generation;  // of the SSTable, or of the next one for unflushed rows
    uint64_t rows_before; // a transaction's rows follow those of the WAL
    size_t place;         // of an SSTable, among those of the merge
} Part;

typedef struct {
    uint64_t place, number; // as in Part and source_row_number
} SstableRow;

typedef VECTOR(SstableRow) SstableRowList;

// What a merge gives, whatever it is asked for.
typedef struct {
    ViewKind kind;      // the view must have its parts
    const bool *wanted; // a flag for each column of the view's schema, or NULL for none
    // NULL, or the column whose values stand for keys, in a view that has only base rows.
    const ColumnFinder *by_column;
} MergeShape;

// `wanted` is copied. The view must outlive the merge and stay in place. NULL on failure.
MUST_USE Merge *merge_create(View *view, MergeShape shape, Error *error);
bool merge_has_shape(const Merge *merge, MergeShape shape);
// Takes NULL too.
void merge_free(Merge *merge);

typedef struct {
    KeyList *keys;        // NULL for all rows; it must stay as it is until the merge starts again
    bool with_tombstones; // where one is the newest row of its key in its shard
    bool without_base;
    bool without_transaction;
    KeyList *alike; // without `keys`: NULL, or a loose list, whose rows alone need be read
    // Its conditions apply to every part, once newer rows have hidden older ones, and their columns
    // must be wanted. The rest applies to a scan of the base table. All must last like `keys`.
    ScanRequest scan;
    // Without keys: NULL, or the only rows of SSTables to give, which ascend. Since the others then
    // hide nothing, these and the base table's must be chosen from what the same merge has given.
    const SstableRowList *chosen_of_sstables;
} MergeRequest;

// May be called again at any time. Files that look-ups have opened stay open for the next. Rows
// that are laid over the view afterwards do not show until then.
MUST_USE bool merge_start(Merge *merge, MergeRequest request, Error *error);

// For a scan that has just started, of the same view as one that has come to the base table. It
// starts there too, and takes from that one which keys the shards hide.
void merge_pass_shards(Merge *merge, Merge *earlier);

// Rows that are not part of the result are `hidden`. Closing this source frees the merge.
RowSource *merge_source(Merge *merge);
// Whether the row of a batch deletes its key.
static inline bool source_row_is_tombstone(const SourceBatch *rows, size_t row) {
    return rows->tombstones && bitmap_get(rows->tombstones, row);
}
// Of the last batch.
const Part *merge_part(const Merge *merge);
// For whoever gives a copy of its rows in its place, until it starts again.
void merge_set_part(Merge *merge, const Part *part);

// Tells a row from every other in the view. It ascends within a part, and belongs to no other row
// in a later view. For the base table it is the row's address.
int64_t part_row_id(const Part *part, uint64_t row_number);
// "base", "sstable" or "wal".
const char *part_name(const Part *part);

// The same rows, one at a time. The owner sets `merge`.
typedef struct {
    Merge *merge;
    SourceBatch rows;
    size_t row, end; // in the batch; equal after the last row
} MergeCursor;

// Starts the merge, and moves to its first row.
MUST_USE bool merge_cursor_start(MergeCursor *cursor, MergeRequest request, Error *error);
// Moves on from `row`, unless that is a row of the result.
MUST_USE bool merge_cursor_find_row(MergeCursor *cursor, Error *error);

static inline bool merge_cursor_at_end(const MergeCursor *cursor) {
    return cursor->row >= cursor->end;
}

// Moves to the first row from `row` on that is not hidden. False if the batch has none.
static inline bool merge_cursor_settle(MergeCursor *cursor, size_t row) {
    const uint8_t *hidden = cursor->rows.hidden;
    for (; hidden && row < cursor->end; row = (row | 7) + 1) {
        unsigned shown = (hidden[row / 8] ^ (unsigned)UINT8_MAX) >> row % 8;
        if (shown) {
            row += (size_t)__builtin_ctz(shown);
            break;
        }
    }
    cursor->row = row;
    return row < cursor->end;
}

// The cheap half of a step. If it is false, merge_cursor_find_row must follow.
static inline bool merge_cursor_step(MergeCursor *cursor) {
    return merge_cursor_settle(cursor, cursor->row + 1);
}

MUST_USE static inline bool merge_cursor_next(MergeCursor *cursor, Error *error) {
    return merge_cursor_step(cursor) || merge_cursor_find_row(cursor, error);
}
