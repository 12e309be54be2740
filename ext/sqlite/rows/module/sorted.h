// The rows of a cursor in an order, as SQL values. The leaders come first, and only if more are
// asked for are all rows sorted.
#pragma once

#include "memwal/session/cursor.h"
#include "sqlite/rows/module/order.h"
#include "table/index/record_sort.h"

typedef struct {
    // Gives a column, declared or hidden, of the row that a merge is at. It lasts to the next call.
    bool (*read)(void *context, const MergeCursor *at, size_t column, Value *value, Error *error);
    void *context;
    size_t column_count;
    uint64_t used_columns; // SQLite's mask
} ValueReader;

// A zeroed one is not in use.
typedef struct {
    Value *values; // of the row, by column
    int64_t rowid;

    const Order *order;
    ValueReader reader;
    VECTOR(size_t) columns; // those in use
    RecordSorter sorter;
    bool has_more; // than the sorter has
    uint64_t given;
    Buffer key, content;
} SortedRows;

// Leaves it zeroed.
void sorted_rows_free(SortedRows *rows);

// For a cursor that is ready with this shape. It starts the merge without reading it, so that this
// has the same rows when their turn comes, whatever has been written since.
MUST_USE bool sorted_rows_start(SortedRows *rows, SessionCursor *cursor, MergeShape shape,
                                MergeRequest request, const Order *order, ValueReader reader,
                                Error *error);
// Moves to the first or next row. The cursor's `at` then tells only whether there is one.
MUST_USE bool sorted_rows_next(SortedRows *rows, SessionCursor *cursor, Error *error);
