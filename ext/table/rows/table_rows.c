// Goes from fragment to fragment. A scan holds one at a time; chosen rows keep theirs open, since
// a join comes back to them.
#include "table/rows/table_rows.h"

#include "table/rows/fragments_ahead.h"
#include "util/order.h"
#include "util/vector.h"

enum {
    MOST_KEPT_OPEN = 64
};

typedef struct {
    uint64_t id; // first, for order_by_u64
    FragmentPosition position;
    RowSource *source; // NULL while closed
} KnownFragment;

typedef struct {
    RowSource base;
    Manifest *manifest;
    const Schema *schema;
    bool *wanted;
    Arena message_memory;
    RowSource *current;
    FragmentsAhead ahead;

    FragmentPosition next_position; // of a scan
    RowSource *scanned;

    bool choosing;
    VECTOR(KnownFragment) fragments; // by id
    VECTOR(RowRange) ranges;
    size_t next_range;
    KnownFragment *kept[MOST_KEPT_OPEN];
    size_t opened_count;
} TableRows;

// Leaves `*source` NULL after the last fragment.
static bool open_fragment(TableRows *rows, FragmentPosition *position, RowSource **source,
                          Error *error) {
    Fragment fragment;
    bool found;
    if (!fragments_next(rows->manifest, position, &fragment, &found, error))
        return false;
    if (!found)
        return true;
    arena_reset(&rows->message_memory);
    const Pb__Fragment *message =
        fragment_decode(rows->manifest, &fragment, &rows->message_memory, error);
    return message &&
           fragments_ahead_reach(&rows->ahead, rows->manifest, fragment.id, rows->schema,
                                 rows->wanted, error) &&
           fragment_rows_open(rows->manifest, message, rows->schema, rows->wanted, source, error);
}

static void close_scanned(TableRows *rows) {
    row_source_close(rows->scanned);
    rows->scanned = rows->current = NULL;
}

static bool advance_scan(TableRows *rows, Error *error) {
    close_scanned(rows);
    bool ok = open_fragment(rows, &rows->next_position, &rows->scanned, error);
    rows->current = rows->scanned;
    return ok;
}

static bool list_fragments(TableRows *rows, Error *error) {
    rows->fragments.count = 0;
    for (FragmentPosition position = {0};;) {
        KnownFragment known = {.position = position};
        Fragment fragment;
        bool found;
        if (!fragments_next(rows->manifest, &position, &fragment, &found, error))
            return false;
        if (!found)
            break;
        known.id = fragment.id;
        if (!VECTOR_APPEND(&rows->fragments, known))
            return fail_no_memory(error);
    }
    VECTOR_SORT(&rows->fragments, order_by_u64);
    return true;
}

// Makes room by closing the fragment that has been open longest.
static bool keep_open(TableRows *rows, KnownFragment *known, Error *error) {
    if (known->source)
        return true;
    KnownFragment **place = &rows->kept[rows->opened_count++ % MOST_KEPT_OPEN];
    if (*place) {
        row_source_close((*place)->source);
        (*place)->source = NULL;
    }
    *place = known;
    FragmentPosition position = known->position;
    return open_fragment(rows, &position, &known->source, error);
}

static bool advance_choice(TableRows *rows, Error *error) {
    rows->current = NULL;
    while (!rows->current && rows->next_range < rows->ranges.count) {
        RowRange *ranges = &rows->ranges.items[rows->next_range];
        KnownFragment sought = {.id = ranges->first >> 32};
        size_t count = 0, left = rows->ranges.count - rows->next_range;
        for (; count < left && ranges[count].first >> 32 == sought.id; count++)
            ranges[count].first &= UINT32_MAX;
        rows->next_range += count;
        KnownFragment *known = rows->fragments.count
                                   ? bsearch(&sought, rows->fragments.items, rows->fragments.count,
                                             sizeof sought, order_by_u64)
                                   : NULL;
        if (!known)
            continue;
        if (!keep_open(rows, known, error))
            return false;
        if (ranges->count == WHOLE_FRAGMENT)
            ranges->count = fragment_rows_count(known->source);
        if (!row_source_choose(known->source, ranges, count, error))
            return false;
        rows->current = known->source;
    }
    return true;
}

static bool next(RowSource *source, SourceBatch *batch, Error *error) {
    TableRows *rows = (TableRows *)source;
    *batch = (SourceBatch){0};
    do {
        if (rows->current && !row_source_next(rows->current, batch, error))
            return false;
        if (batch->batch)
            return true;
        if (!(rows->choosing ? advance_choice : advance_scan)(rows, error))
            return false;
    } while (rows->current);
    return true;
}

static bool choose(RowSource *source, const RowRange *ranges, size_t count, Error *error) {
    TableRows *rows = (TableRows *)source;
    close_scanned(rows);
    if (!rows->choosing && !list_fragments(rows, error))
        return false;
    rows->choosing = true;
    rows->ranges.count = rows->next_range = 0;
    for (size_t i = 0; i < count; i++)
        if (!VECTOR_APPEND(&rows->ranges, ranges[i]))
            return fail_no_memory(error);
    return true;
}

static void close_rows(RowSource *source) {
    TableRows *rows = (TableRows *)source;
    close_scanned(rows);
    for (size_t i = 0; i < rows->fragments.count; i++)
        row_source_close(rows->fragments.items[i].source);
    fragments_ahead_free(&rows->ahead);
    VECTOR_FREE(&rows->fragments);
    VECTOR_FREE(&rows->ranges);
    arena_free(&rows->message_memory);
    free(rows);
}

bool table_rows_open(Manifest *manifest, const Schema *schema, const bool *wanted,
                     RowSource **source, Error *error) {
    TableRows *rows = calloc(1, sizeof *rows + schema->field_count * sizeof *wanted);
    if (!rows)
        return fail_no_memory(error);
    rows->base = (RowSource){next, close_rows, choose};
    rows->manifest = manifest;
    rows->schema = schema;
    if (wanted)
        rows->wanted = memcpy(rows + 1, wanted, schema->field_count * sizeof *wanted);
    *source = &rows->base;
    return true;
}
