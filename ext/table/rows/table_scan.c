// Cuts fragments into slices and takes them in waves. A thread gathers the few rows that pass in a
// slice. A slice with many, or one that is alone in its wave, is streamed.
#include "table/rows/table_scan.h"

#include "store/crew.h"
#include "util/order.h"
#include "util/parallel.h"

enum {
    FIRST_SLICE_ROWS = 1 << 16,
    SLICE_ROWS = 1 << 18,
    WAVE_GROWTH = 8,
    SLICE_RANGES = 256,
    GATHERED_BYTES = 1 << 21, // of one slice
    // What work is worth, for the choice of threads.
    ROW_BYTES = 4,
    RANGE_BYTES = 8192,
    OPENING_BYTES = 32768
};

// What is left to read of a fragment: some chosen ranges, or else `rows`.
typedef struct {
    FragmentPosition position;
    size_t first_chosen, chosen_count;
    RowRange rows; // WHOLE_FRAGMENT where its size is unknown
} Piece;

typedef struct {
    Piece piece;
    const Pb__Fragment *fragment;
    RowSource *source; // of the rows after those gathered
    bool is_read;      // to its end
    Batch gathered;
    VECTOR(uint64_t) addresses;
    size_t passed_bytes;
} Slice;

typedef struct {
    RowSource base;
    Manifest *manifest;
    const Schema *schema;
    const Conditions *conditions;
    bool last_first;
    VECTOR(RowRange) chosen; // as offsets
    VECTOR(Piece) pieces;
    size_t done_pieces;

    Crew crew;
    Arena messages;
    Slice wave[CREW_READERS];
    size_t wave_size, current;
    bool has_given_gathered;
    atomic_bool is_dense; // a slice of this wave had too many rows to gather
    bool wanted[];
} TableScan;

// ---- Slices

static bool add_piece(TableScan *scan, ScanRequest request, const Fragment *fragment, Piece piece,
                      Error *error) {
    uint64_t rows = fragment->physical_rows.value;
    piece.rows.count = fragment->physical_rows.unknown || !rows || rows > WHOLE_FRAGMENT
                           ? WHOLE_FRAGMENT
                           : rows - size_min(piece.rows.first, rows);
    if (request.chosen) {
        const RowRange *ranges = request.chosen->items;
        size_t first = count_below_u64(ranges, request.chosen->count, sizeof *ranges,
                                       row_address(fragment->id, 0));
        size_t end = first;
        for (; end < request.chosen->count && ranges[end].first >> 32 == fragment->id; end++)
            if (!VECTOR_APPEND(&scan->chosen,
                               ((RowRange){(uint32_t)ranges[end].first, ranges[end].count})))
                return fail_no_memory(error);
        if (end == first)
            return true;
        piece.first_chosen = scan->chosen.count - (end - first);
        piece.chosen_count = ranges[first].count == WHOLE_FRAGMENT ? 0 : end - first;
    }
    return VECTOR_APPEND(&scan->pieces, piece) || fail_no_memory(error);
}

static bool list_pieces(TableScan *scan, ScanRequest request, Error *error) {
    for (FragmentPosition position = {0};;) {
        Piece piece = {position};
        Fragment fragment;
        bool found;
        if (!fragments_next(scan->manifest, &position, &fragment, &found, error))
            return false;
        if (!found)
            return true;
        if (request.start && *request.start >> 32 != fragment.id)
            continue;
        piece.rows.first = request.start ? (uint32_t)*request.start : 0;
        request.start = NULL;
        if (!add_piece(scan, request, &fragment, piece, error))
            return false;
    }
}

static bool waits(const TableScan *scan) {
    return !scan->manifest->file.store->traits.cheap_requests;
}

// Where requests are dear, opening a fragment once for each slice would cost more than it gains.
static Piece cut_slice(TableScan *scan, size_t rows) {
    size_t done = scan->done_pieces;
    Piece *rest = &scan->pieces.items[scan->last_first ? scan->pieces.count - 1 - done : done];
    Piece slice = *rest;
    bool cuts = scan->conditions && !waits(scan);
    if (cuts && rest->chosen_count > SLICE_RANGES) {
        slice.chosen_count = SLICE_RANGES;
        rest->chosen_count -= SLICE_RANGES;
        rest->first_chosen += SLICE_RANGES;
    } else if (cuts && !rest->chosen_count && rest->rows.count > rows &&
               rest->rows.count != WHOLE_FRAGMENT) {
        slice.rows.count = rows;
        rest->rows.count -= rows;
        if (scan->last_first)
            slice.rows.first += rest->rows.count;
        else
            rest->rows.first += rows;
    } else {
        scan->done_pieces++;
    }
    return slice;
}

// Reading a fragment takes only the manifest's name, message and store, so a copy serves.
static bool open_slice(const TableScan *scan, Slice *slice, Store *store, Error *error) {
    Manifest manifest = {scan->manifest->key, scan->manifest->message, .file = {store}};
    if (!fragment_rows_open_sifted(&manifest, slice->fragment, scan->schema, scan->wanted,
                                   scan->conditions, &slice->source, error) ||
        !slice->source)
        return false;
    Piece piece = slice->piece;
    uint64_t all = fragment_rows_count(slice->source);
    if (piece.rows.count == WHOLE_FRAGMENT)
        piece.rows.count = all - size_min(piece.rows.first, all);
    return piece.chosen_count
               ? row_source_choose(slice->source, scan->chosen.items + piece.first_chosen,
                                   piece.chosen_count, error)
               : row_source_choose(slice->source, &piece.rows, 1, error);
}

static void empty_slice(Slice *slice) {
    row_source_close(slice->source);
    batch_free(&slice->gathered);
    VECTOR_FREE(&slice->addresses);
    *slice = (Slice){slice->piece, slice->fragment};
}

static bool read_slice(Slice *slice, SourceBatch *rows, Error *error) {
    if (!row_source_next(slice->source, rows, error))
        return false;
    if (rows->batch) {
        slice->passed_bytes +=
            (batch_memory(rows->batch) / rows->batch->row_count + sizeof(uint64_t)) *
            source_batch_count_shown(rows);
        return true;
    }
    row_source_close(slice->source);
    slice->source = NULL;
    slice->is_read = true;
    return true;
}

// ---- Gathering

static bool gather_run(const TableScan *scan, Slice *slice, const SourceBatch *rows, size_t first,
                       size_t end, Error *error) {
    for (size_t i = 0; i < scan->schema->field_count; i++)
        if (scan->wanted[i] &&
            !column_append_range(&slice->gathered.columns[i], &rows->batch->columns[i], first,
                                 end - first, error))
            return false;
    for (size_t row = first; row < end; row++)
        if (!VECTOR_APPEND(&slice->addresses, source_row_number(rows, row)))
            return fail_no_memory(error);
    slice->gathered.row_count = slice->addresses.count;
    return true;
}

static bool gather_rows(const TableScan *scan, Slice *slice, Error *error) {
    for (SourceBatch rows; !slice->is_read && slice->passed_bytes <= GATHERED_BYTES;) {
        if (!read_slice(slice, &rows, error))
            return false;
        size_t count = rows.batch ? rows.batch->row_count : 0;
        for (size_t first = 0, end; first < count; first = end + 1) {
            end = rows.hidden ? first : count;
            while (end < count && !bitmap_get(rows.hidden, end))
                end++;
            if (end > first && !gather_run(scan, slice, &rows, first, end, error))
                return false;
        }
    }
    return true;
}

// A slice that fails is left to be streamed, so that its error comes only if its rows are reached.
static bool gather(void *context, size_t index, Error *error) {
    TableScan *scan = context;
    Slice *slice = &scan->wave[index];
    if (scan->is_dense)
        return true;
    Store *store = crew_reader(&scan->crew, index, error);
    bool ok = store && open_slice(scan, slice, store, error) &&
              batch_init(&slice->gathered, scan->schema, error) && gather_rows(scan, slice, error);
    if (!ok)
        empty_slice(slice);
    if (!slice->is_read)
        scan->is_dense = true;
    return ok || !error_ends_query(error);
}

// Waves grow from a single slice, so that a LIMIT reads little.
static bool start_wave(TableScan *scan, Error *error) {
    size_t most = scan->is_dense || !scan->conditions || !scan->wave_size
                      ? 1
                      : size_min(scan->wave_size * WAVE_GROWTH,
                                 waits(scan) ? CREW_READERS : CREW_READERS / 2);
    size_t bytes = 0, rows = scan->wave_size ? SLICE_ROWS : FIRST_SLICE_ROWS;
    scan->is_dense = false;
    scan->wave_size = scan->current = 0;
    arena_reset(&scan->messages);
    while (scan->wave_size < most && scan->done_pieces < scan->pieces.count) {
        Piece piece = cut_slice(scan, rows);
        FragmentPosition position = piece.position;
        Fragment summary;
        bool found;
        if (!fragments_next(scan->manifest, &position, &summary, &found, error))
            return false;
        Pb__Fragment *fragment = fragment_decode(scan->manifest, &summary, &scan->messages, error);
        if (!fragment)
            return false;
        scan->wave[scan->wave_size++] = (Slice){piece, fragment};
        bytes += OPENING_BYTES + (piece.chosen_count ? piece.chosen_count * RANGE_BYTES
                                                     : piece.rows.count * ROW_BYTES);
    }
    ParallelWork work = {gather, scan, scan->wave_size, bytes, waits(scan), scan->crew.interrupt};
    return scan->wave_size < 2 || parallel_run(&work, error);
}

// ---- The source

static bool next_of_slice(TableScan *scan, Slice *slice, SourceBatch *rows, Error *error) {
    if (slice->gathered.row_count && !scan->has_given_gathered) {
        scan->has_given_gathered = true;
        *rows = (SourceBatch){&slice->gathered, .first_row = slice->addresses.items[0],
                              .row_numbers = slice->addresses.items};
        return true;
    }
    return slice->is_read || ((slice->source || open_slice(scan, slice, scan->crew.table, error)) &&
                              read_slice(slice, rows, error));
}

static bool next(RowSource *source, SourceBatch *rows, Error *error) {
    TableScan *scan = (TableScan *)source;
    crew_follow_caller(&scan->crew);
    for (*rows = (SourceBatch){0};; scan->current++) {
        if (scan->current == scan->wave_size && !start_wave(scan, error))
            return false;
        if (!scan->wave_size)
            return true;
        Slice *slice = &scan->wave[scan->current];
        if (!next_of_slice(scan, slice, rows, error))
            return false;
        if (rows->batch)
            return true;
        if (slice->passed_bytes > GATHERED_BYTES)
            scan->is_dense = true;
        scan->has_given_gathered = false;
        empty_slice(slice);
    }
}

static void close_scan(RowSource *source) {
    TableScan *scan = (TableScan *)source;
    for (size_t i = scan->current; i < scan->wave_size; i++)
        empty_slice(&scan->wave[i]);
    crew_close_stores(&scan->crew);
    arena_free(&scan->messages);
    VECTOR_FREE(&scan->chosen);
    VECTOR_FREE(&scan->pieces);
    free(scan);
}

bool table_scan_open(Manifest *manifest, const Schema *schema, const bool *wanted,
                     ScanRequest request, RowSource **source, Error *error) {
    TableScan *scan = calloc(1, sizeof *scan + schema->field_count * sizeof *wanted);
    if (!scan)
        return fail_no_memory(error);
    scan->base = (RowSource){next, close_scan};
    scan->manifest = manifest;
    scan->schema = schema;
    scan->conditions = request.conditions;
    scan->last_first = request.last_first;
    memcpy(scan->wanted, wanted, schema->field_count * sizeof *wanted);
    crew_stand_by(&scan->crew, manifest->file.store);
    if (!list_pieces(scan, request, error)) {
        close_scan(&scan->base);
        return false;
    }
    *source = &scan->base;
    return true;
}
