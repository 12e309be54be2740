// Estimates what rows take in a page, and cuts where the page is full.
#include "format/lance_file/write/page_cut.h"

#include "columnar/indexed.h"
#include "columnar/key_set.h"

#define SMALLEST_SHARE_BYTES (512 * KIB)

enum {
    MOST_SHARES = 8,
    OUTLIER_BYTES = 15 * 1024, // two of them overfill a chunk
    SHORT_ROW_BYTES = 2048,
    SAMPLED_SLOTS = 4096,
    GLANCED_SLOTS = 512, // if hardly any of the first so many repeat, the sample ends there
    SAMPLED_BYTES = 24,  // at the start, in the middle and at the end of a value
    SAMPLE_HASH_BITS = 16,
    // The entries in the gaps of one chunk: as many as fit however deep the levels are, and as many
    // as fit if they take up to four bits.
    SAFE_GAPS = 24000,
    LONGEST_GAPS = 60000,
    GAP_BLOCK_ROWS = 8000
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

size_t rows_before_gap(const FieldPath *path, RowSpan rows, Gaps *gaps) {
    size_t most = field_needs_chunks(path->fields[path->depth - 1]) ? SAFE_GAPS : LONGEST_GAPS;
    size_t count = 0;
    for (; rows.count; count++) {
        Slots row = take_row(path, &rows);
        bool is_gap = row.start == row.end;
        gaps->last += is_gap ? size_max(row.lists, 1) : 0;
        if (gaps->first + gaps->second + gaps->last > most && gaps->has_slot)
            break;
        // Version 2.1 packs levels only in chunks, so the next page takes as many as it can.
        if (gaps->last > most && !is_gap)
            return gaps->last == count ? count - most : count;
        if (!is_gap)
            *gaps = (Gaps){gaps->second, gaps->last, 0, true};
    }
    return count;
}

bool rows_may_have_gap(const FieldPath *path, RowSpan rows) {
    while (rows.count >= GAP_BLOCK_ROWS) {
        BatchRange block = peek(&rows);
        block.count = size_min(block.count, GAP_BLOCK_ROWS);
        skip(&rows, block.count);
        Slots slots = slots_of(path, block);
        if (slots.start == slots.end)
            return true;
    }
    return false;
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

static size_t rough_hash(Bytes value) {
    uint64_t hash = value.size;
    size_t size = size_min(value.size, SAMPLED_BYTES), rest = value.size - size;
    for (size_t part = 0; part < (rest ? 3 : 1); part++)
        hash = key_hash(hash, (Bytes){value.data + rest * part / 2, size});
    return hash >> (64 - SAMPLE_HASH_BITS);
}

Repeats rows_sample_repeats(const FieldPath *path, RowSpan rows) {
    uint8_t seen[(1 << SAMPLE_HASH_BITS) / 8] = {0};
    Repeats found = {0};
    for (size_t sampled = 0, most = SAMPLED_SLOTS, last = SIZE_MAX; rows.count;) {
        Slots slots = slots_of(path, row_span_take(&rows));
        found.all_slots += slots.end - slots.start;
        for (size_t slot = slots.start; slot < slots.end && sampled < most; slot++) {
            Bytes value = column_bytes(slots.column, slot);
            if (!value.size || column_is_null(slots.column, slot))
                continue;
            size_t hash = rough_hash(value);
            if (!bitmap_get(seen, hash)) {
                bitmap_set(seen, hash);
                found.distinct_count++;
                found.distinct_bytes += value.size;
            } else if (hash != last || !slots.column->field->type.width) { // runs need no help
                found.repeated_bytes += value.size;
            }
            last = hash;
            found.number_bits |= value.size == sizeof(uint64_t) ? load_u64(value.data) : 0;
            if (++sampled == GLANCED_SLOTS && found.repeated_bytes < found.distinct_bytes / 32)
                most = sampled;
        }
    }
    return found;
}
