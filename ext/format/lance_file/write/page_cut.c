// Estimates what rows take in a page, and cuts where the page is full.
#include "format/lance_file/write/page_cut.h"

#include "columnar/indexed.h"
#include "columnar/key_set.h"

#define SMALLEST_SHARE_BYTES (512 * KIB)

enum {
    MOST_SHARES = 8,
    OUTLIER_BYTES = 15 * 1024, // two of them overfill a chunk
    SHORT_ROW_BYTES = 2048,
    LONGEST_GAP = 8000 // in entries; a chunk of two slots has up to three gaps
};

size_t leaf_width(const Field *leaf) {
    if (leaf->type.kind == TYPE_FIXED_LIST)
        return (size_t)leaf->type.dimension * leaf->children->type.width;
    size_t width = leaf->type.kind == TYPE_BOOL ? 1 : leaf->type.width;
    for (size_t i = 0; leaf->storage == STORAGE_PACKED && i < leaf->child_count; i++) {
        if (type_has_offsets(&leaf->children[i].type))
            return 0;
        width += leaf->children[i].type.width;
    }
    return width;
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

// What some rows have at the end of a path.
typedef struct {
    const Column *column;
    size_t start, end;
    size_t lists; // on the way there
} Slots;

static Slots slots_of(const FieldPath *path, BatchRange range) {
    Slots slots = {&range.batch->columns[path->positions[0]], range.start,
                   range.start + range.count};
    for (size_t step = 1; step < path->depth; step++) {
        if (slots.column->field->type.kind == TYPE_LIST) {
            slots.lists += slots.end - slots.start;
            slots.start = column_offset(slots.column, slots.start);
            slots.end = column_offset(slots.column, slots.end);
        }
        slots.column = &slots.column->children[path->positions[step]];
    }
    return slots;
}

static Slots take_row(const FieldPath *path, RowSpan *rows) {
    BatchRange row = peek(rows);
    row.count = 1;
    skip(rows, 1);
    return slots_of(path, row);
}

static size_t values_cost(const Column *column, size_t start, size_t end) {
    size_t cost = 0;
    if (type_has_offsets(&column->field->type))
        return column_offset(column, end) - column_offset(column, start) +
               (end - start) * sizeof(Bytes);
    if (column->field->storage != STORAGE_PACKED)
        return (end - start) * leaf_width(column->field);
    for (size_t i = 0; i < column->field->child_count; i++)
        cost += values_cost(&column->children[i], start, end);
    return cost;
}

static size_t range_cost(const FieldPath *path, BatchRange range) {
    const size_t level_bytes = 2;
    Slots slots = slots_of(path, range);
    return (slots.lists + slots.end - slots.start) * level_bytes +
           values_cost(slots.column, slots.start, slots.end);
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

bool rows_within_index(const FieldPath *path, RowSpan rows, bool null_is_item, size_t *count,
                       Error *error) {
    const Field *leaf = path->fields[path->depth - 1];
    size_t capacity = dictionary_capacity(leaf), number;
    KeySet seen = {0};
    bool ok = true, has_null = false;
    for (*count = 0; ok && rows.count; ++*count) {
        Slots row = take_row(path, &rows);
        for (size_t slot = row.start; ok && slot < row.end; slot++) {
            if (column_is_null(row.column, slot))
                has_null = null_is_item;
            else
                ok = key_set_add(&seen, dictionary_item(row.column, slot), &number, error);
        }
        if (key_set_count(&seen) + has_null > capacity) {
            ok = ok && (*count || dictionary_refuse(leaf, "one row", error));
            break;
        }
    }
    key_set_free(&seen);
    return ok;
}

size_t rows_before_gap(const FieldPath *path, RowSpan rows) {
    size_t count = 0, gap = 0;
    for (bool has_slot = false; rows.count; count++) {
        Slots row = take_row(path, &rows);
        bool is_gap = row.start == row.end;
        if (gap > LONGEST_GAP && (has_slot || !is_gap))
            break;
        has_slot |= !is_gap;
        gap = is_gap ? gap + size_max(row.lists, 1) : 0;
    }
    return count;
}

static bool has_outlier(Slots slots) {
    for (size_t slot = slots.start; slot < slots.end; slot++)
        if (column_offset(slots.column, slot + 1) - column_offset(slots.column, slot) >
            OUTLIER_BYTES)
            return true;
    return false;
}

size_t rows_before_outlier(const FieldPath *path, RowSpan rows, size_t bytes) {
    size_t total = rows.count, count = 1;
    bool found = false;
    if (!type_has_offsets(&path->fields[path->depth - 1]->type) || bytes / SHORT_ROW_BYTES >= total)
        return total;
    for (RowSpan rest = rows; !found && rest.count;)
        found = has_outlier(slots_of(path, row_span_take(&rest)));
    if (!found)
        return total;
    bool first = has_outlier(take_row(path, &rows));
    while (rows.count && has_outlier(take_row(path, &rows)) == first)
        count++;
    return count;
}
