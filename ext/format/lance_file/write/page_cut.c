// Estimates what rows take in a page, and cuts where the page is full.
#include "format/lance_file/write/page_cut.h"

#define SMALLEST_SHARE_BYTES (512 * KIB)

enum {
    MOST_SHARES = 8
};

size_t leaf_width(const Field *leaf) {
    if (leaf->type.kind == TYPE_FIXED_LIST)
        return (size_t)leaf->type.dimension * leaf->children->type.width;
    return leaf->type.kind == TYPE_BOOL ? 1 : leaf->type.width;
}

static BatchRange peek(RowSpan *rows) {
    for (; rows->skipped == rows->range->count; rows->range++)
        rows->skipped = 0;
    const BatchRange *range = rows->range;
    return (BatchRange){range->batch, range->start + rows->skipped,
                        size_min(range->count - rows->skipped, rows->count)};
}

static void skip(RowSpan *rows, size_t count) {
    rows->skipped += count;
    rows->count -= count;
}

BatchRange row_span_take(RowSpan *rows) {
    BatchRange taken = peek(rows);
    skip(rows, taken.count);
    return taken;
}

static size_t range_cost(const FieldPath *path, BatchRange range) {
    const size_t level_bytes = 2;
    const Column *column = &range.batch->columns[path->positions[0]];
    size_t cost = 0, start = range.start, end = start + range.count;
    for (size_t step = 1; step < path->depth; step++) {
        if (column->field->type.kind == TYPE_LIST) {
            cost += (end - start) * level_bytes;
            start = column_offset(column, start);
            end = column_offset(column, end);
        }
        column = &column->children[path->positions[step]];
    }
    if (type_has_offsets(&column->field->type))
        cost += column_offset(column, end) - column_offset(column, start) +
                (end - start) * sizeof(Bytes);
    return cost + (end - start) * (level_bytes + leaf_width(column->field));
}

// Compressing text takes longer than all else in a file, and threads share that work by the page.
size_t page_share(const FieldPath *path, RowSpan rows) {
    if (!type_has_offsets(&path->fields[path->depth - 1]->type))
        return LARGEST_PAGE_BYTES;
    size_t cost = 0;
    while (rows.count)
        cost += range_cost(path, row_span_take(&rows));
    size_t pages = size_max(size_min(cost / SMALLEST_SHARE_BYTES, MOST_SHARES), 1);
    size_t share = cost / pages, slack = share / 16; // or a few rows would be left for a last page
    return size_min(share + slack, LARGEST_PAGE_BYTES);
}

RowSpan page_cut(const FieldPath *path, RowSpan *rows, size_t target, size_t *bytes) {
    RowSpan page = {rows->range, rows->skipped, 0};
    for (*bytes = 0; rows->count;) {
        size_t room = target - size_min(*bytes, target), cost;
        BatchRange next = peek(rows);
        while ((cost = range_cost(path, next)) > room && next.count > 1)
            next.count /= 2;
        if (cost > room && page.count)
            break;
        skip(rows, next.count);
        page.count += next.count;
        *bytes += cost;
    }
    return page;
}
