// Reads a draft's new rows, each from wherever it lies when its turn comes.
#include "table/draft/state.h"

#include "table/index/key_finder.h"

enum {
    ROWS_AT_ONCE = 2048, // of the tail, which may move while its rows are in use
    MOST_KEPT_OPEN = 64
};

typedef struct {
    uint64_t serial;
    RowSource *source;
} OpenPart;

typedef struct {
    RowSource base;
    Draft *draft;
    const Schema *schema;

    RowRanges ranges; // of addresses; each is shortened as its rows are given
    size_t next_range;
    RowAddresses addresses;

    OpenPart kept[MOST_KEPT_OPEN];
    bool keeps_open; // look-ups come back to their parts
    RowSource *current;
    uint64_t current_address; // of the next row that it gives
    Batch copy;
    bool wanted[];
} DraftRows;

static void advance(DraftRows *rows, uint64_t count) {
    RowRange *range = &rows->ranges.items[rows->next_range];
    range->first += count;
    range->count -= count;
    rows->next_range += range->count == 0;
}

static bool copy_from_tail(DraftRows *rows, RowRange range, SourceBatch *batch, Error *error) {
    const Batch *tail = &rows->draft->tail;
    size_t first = (uint32_t)range.first - draft_tail_start(rows->draft);
    size_t count = size_min(range.count, ROWS_AT_ONCE);
    batch_truncate(&rows->copy, 0);
    for (size_t i = 0; i < rows->schema->field_count; i++)
        if (rows->wanted[i] &&
            !column_append_range(&rows->copy.columns[i], &tail->columns[i], first, count, error))
            return false;
    rows->copy.row_count = count;
    *batch = (SourceBatch){&rows->copy, .first_row = range.first};
    advance(rows, count);
    return true;
}

static int order_row_and_part(const void *row, const void *part) {
    const DraftPart *own = *(DraftPart *const *)part;
    uint64_t number = *(const uint64_t *)row;
    return number < own->first ? -1 : number - own->first >= own->count;
}

static bool enter_part(DraftRows *rows, RowRange range, Error *error) {
    uint64_t number = (uint32_t)range.first;
    DraftPart **found = VECTOR_SEARCH(&rows->draft->parts, &number, order_row_and_part);
    if (!found)
        return fail(error, "a new row is in none of its transaction's files");
    const DraftPart *part = *found;
    OpenPart *open = &rows->kept[rows->keeps_open ? part->serial % MOST_KEPT_OPEN : 0];
    if (!open->source || open->serial != part->serial) {
        RowSource *opened;
        row_source_close(open->source);
        *open = (OpenPart){0};
        if (!fragment_rows_open(&rows->draft->base->manifest, part->writer.fragments.items,
                                rows->schema, rows->wanted, &opened, error))
            return false;
        *open = (OpenPart){part->serial, opened};
    }
    RowRange within = {number - part->first,
                       size_min(range.count, part->first + part->count - number)};
    if (!row_source_choose(open->source, &within, 1, error))
        return false;
    rows->current = open->source;
    rows->current_address = range.first;
    advance(rows, within.count);
    return true;
}

static bool next(RowSource *source, SourceBatch *batch, Error *error) {
    DraftRows *rows = (DraftRows *)source;
    *batch = (SourceBatch){0};
    for (;;) {
        if (rows->current && !row_source_next(rows->current, batch, error))
            return false;
        if (batch->batch) {
            *batch = (SourceBatch){batch->batch, .first_row = rows->current_address};
            rows->current_address += batch->batch->row_count;
            return true;
        }
        rows->current = NULL;
        if (rows->next_range == rows->ranges.count)
            return true;
        RowRange range = rows->ranges.items[rows->next_range];
        if ((uint32_t)range.first + range.count > rows->draft->row_count)
            return fail_as(error, ERROR_UNDONE, "rows that were being read were rolled back");
        if ((uint32_t)range.first >= draft_tail_start(rows->draft))
            return copy_from_tail(rows, range, batch, error);
        if (!enter_part(rows, range, error))
            return false;
    }
}

static void close_rows(RowSource *source) {
    DraftRows *rows = (DraftRows *)source;
    for (size_t i = 0; i < MOST_KEPT_OPEN; i++)
        row_source_close(rows->kept[i].source);
    VECTOR_FREE(&rows->ranges);
    VECTOR_FREE(&rows->addresses);
    batch_free(&rows->copy);
    free(rows);
}

bool draft_rows_open(Draft *draft, const Schema *schema, const bool *wanted, RowSource **source,
                     Error *error) {
    DraftRows *rows = calloc(1, sizeof *rows + schema->field_count * sizeof *wanted);
    if (!rows)
        return fail_no_memory(error);
    rows->base = (RowSource){next, close_rows};
    rows->draft = draft;
    rows->schema = schema;
    memcpy(rows->wanted, wanted, schema->field_count * sizeof *wanted);
    if (!batch_init(&rows->copy, schema, error)) {
        close_rows(&rows->base);
        return false;
    }
    *source = &rows->base;
    return true;
}

static void rewind_rows(DraftRows *rows, bool keeps_open) {
    rows->ranges.count = rows->next_range = rows->addresses.count = 0;
    rows->current = NULL;
    rows->keeps_open = keeps_open;
}

bool draft_rows_start_at(RowSource *source, uint64_t first, Error *error) {
    DraftRows *rows = (DraftRows *)source;
    RowRange rest = {row_address(DRAFT_FRAGMENT, first), rows->draft->row_count - first};
    rewind_rows(rows, false);
    return !rest.count || VECTOR_APPEND(&rows->ranges, rest) || fail_no_memory(error);
}

bool draft_rows_start(RowSource *source, const KeyList *keys, Error *error) {
    DraftRows *rows = (DraftRows *)source;
    if (!keys)
        return draft_rows_start_at(source, 0, error);
    rewind_rows(rows, true);
    return draft_find_keys(rows->draft, rows->schema, keys, &rows->addresses, error) &&
           row_addresses_join(&rows->addresses, &rows->ranges, error);
}
