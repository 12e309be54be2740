// Copies batches into segments, which go to a temporary file once memory is used up.
#include "memwal/session/join/held_rows.h"

#include "util/order.h"
#include "util/spill.h"

#include <math.h>
#include <stdalign.h>

#define SPILLED_SEGMENT_BYTES (8 * MIB)
#define HIDDEN_ROW UINT32_MAX

enum {
    HASHES_AT_ONCE = 512,
    ROWS_OF_SAMPLE = 16384,
    BUCKETS_FOR_ROW = 2,
    LINKS_AHEAD = 16,
    READS_BETWEEN_RELEASES = 512 // of the file, each of which may map a few dozen pages
};

typedef struct {
    uint32_t tag;  // the high half of its hash
    uint32_t next; // the row after it in its bucket, plus one
} Link;

// Rows of one segment and one part, whose numbers there count up.
typedef struct {
    uint64_t first; // among all the held rows
    uint64_t first_number;
    size_t segment, first_in_segment;
    Part part;
} Run;

struct HeldRows {
    size_t references;
    VECTOR(Batch) segments;
    VECTOR(Run) runs;
    VECTOR(Link) links; // by row
    uint32_t *buckets;  // as `next`
    size_t bucket_count;
    VECTOR(size_t) columns; // that are worth fetching ahead

    size_t bytes;         // of the segments that stay in memory
    size_t kept_segments; // the later ones lie in the file
    size_t mapped_reads;
    Spill spill;
};

// ---- Segments in the file

typedef bool BufferVisitor(HeldRows *rows, Buffer *buffer, Error *error);

static bool visit_column(HeldRows *rows, Column *column, BufferVisitor *visit, Error *error) {
    bool ok = visit(rows, &column->validity, error) && visit(rows, &column->offsets, error) &&
              visit(rows, &column->values, error);
    for (size_t i = 0; ok && column->children && i < column->field->child_count; i++)
        ok = visit_column(rows, &column->children[i], visit, error);
    return ok;
}

static bool visit_segment(HeldRows *rows, Batch *segment, BufferVisitor *visit, Error *error) {
    for (size_t i = 0; i < segment->schema->field_count; i++)
        if (!visit_column(rows, &segment->columns[i], visit, error))
            return false;
    return true;
}

// The buffer keeps its size, and has its place in the file for a capacity.
static bool spill_buffer(HeldRows *rows, Buffer *buffer, Error *error) {
    size_t size = buffer->size, place = rows->spill.size;
    buffer_pad(buffer, alignof(max_align_t));
    if (!buffer_check(buffer, error) || !spill_append(&rows->spill, buffer_bytes(buffer), error))
        return false;
    buffer_free(buffer);
    *buffer = (Buffer){NULL, size, place};
    return true;
}

static bool map_buffer(HeldRows *rows, Buffer *buffer, Error *error) {
    (void)error;
    buffer->data = buffer->size ? (uint8_t *)rows->spill.map + buffer->capacity : NULL;
    return true;
}

static bool unmap_buffer(HeldRows *rows, Buffer *buffer, Error *error) {
    (void)rows;
    (void)error;
    buffer->data = NULL;
    return true;
}

static void visit_spilled(HeldRows *rows, BufferVisitor *visit) {
    for (size_t i = rows->kept_segments; rows->spill.map && i < rows->segments.count; i++)
        (void)visit_segment(rows, &rows->segments.items[i], visit, NULL);
}

void held_rows_hold(HeldRows **holder, HeldRows *rows) {
    HeldRows *earlier = *holder;
    if (rows)
        rows->references++;
    *holder = rows;
    if (!earlier || --earlier->references)
        return;
    visit_spilled(earlier, unmap_buffer);
    for (size_t i = 0; i < earlier->segments.count; i++)
        batch_free(&earlier->segments.items[i]);
    VECTOR_FREE(&earlier->segments);
    VECTOR_FREE(&earlier->runs);
    VECTOR_FREE(&earlier->links);
    VECTOR_FREE(&earlier->columns);
    free(earlier->buckets);
    spill_free(&earlier->spill);
    free(earlier);
}

size_t held_rows_memory(const HeldRows *rows) {
    return rows->bytes + rows->links.count * HELD_ROW_OVERHEAD;
}

// ---- Copying

typedef struct {
    const Holding *holding;
    HeldRows *rows;
    Batch *segment; // the last one, or NULL once that is closed
    bool has_reserved;
    Buffer scratch;
} Copying;

static bool is_spilling(const HeldRows *rows) {
    return rows->kept_segments < rows->segments.count;
}

static bool close_segment(Copying *copying, Error *error) {
    Batch *segment = copying->segment;
    copying->segment = NULL;
    return !segment || !is_spilling(copying->rows) ||
           visit_segment(copying->rows, segment, spill_buffer, error);
}

static bool continues(const Run *run, const Run *next) {
    return run->segment == next->segment &&
           run->first_number + (next->first - run->first) == next->first_number &&
           part_row_id(&run->part, 0) == part_row_id(&next->part, 0) &&
           run->part.kind == next->part.kind;
}

static bool add_runs(Copying *copying, const SourceBatch *source, Error *error) {
    HeldRows *rows = copying->rows;
    size_t starts = source->row_numbers ? source->batch->row_count : 1;
    for (size_t i = 0; i < starts; i++) {
        Run run = {rows->links.count + i, source_row_number(source, i), rows->segments.count - 1,
                   copying->segment->row_count + i, *merge_part(copying->holding->merge)};
        if (!(rows->runs.count && continues(&rows->runs.items[rows->runs.count - 1], &run)) &&
            !VECTOR_APPEND(&rows->runs, run))
            return fail_no_memory(error);
    }
    return true;
}

static bool add_links(Copying *copying, const SourceBatch *source, Error *error) {
    const Holding *holding = copying->holding;
    HeldRows *rows = copying->rows;
    size_t total = source->batch->row_count;
    uint64_t hashes[HASHES_AT_ONCE];
    if (!VECTOR_RESERVE(&rows->links, total))
        return fail_no_memory(error);
    for (size_t first = 0; first < total; first += HASHES_AT_ONCE) {
        size_t count = size_min(total - first, HASHES_AT_ONCE);
        for (size_t i = 0; i < count; i++)
            hashes[i] = holding->seed;
        for (const MatchTerm *term = holding->terms; term < holding->terms + holding->term_count;
             term++)
            if (!match_hash_slots(&source->batch->columns[term->column], term->matching, first,
                                  count, hashes, &copying->scratch, error))
                return false;
        for (size_t i = 0; i < count; i++) {
            bool is_hidden = source->hidden && bitmap_get(source->hidden, first + i);
            rows->links.items[rows->links.count++] =
                (Link){(uint32_t)(hashes[i] >> 32), is_hidden ? HIDDEN_ROW : 0};
        }
    }
    return true;
}

static bool open_segment(Copying *copying, Error *error) {
    HeldRows *rows = copying->rows;
    copying->segment = VECTOR_PUSH(&rows->segments);
    return copying->segment ? batch_init(copying->segment, copying->holding->schema, error)
                            : fail_no_memory(error);
}

// Growing by steps would copy the rows again, and scatter them over small pages.
static void reserve_column(Column *column, double growth) {
    Buffer *buffers[] = {&column->offsets, &column->values};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        if (!buffer_reserve(buffers[i], (size_t)((double)buffers[i]->size * growth)))
            buffers[i]->failed = false;
}

static void reserve_like_first_rows(Copying *copying) {
    const Holding *holding = copying->holding;
    HeldRows *rows = copying->rows;
    double growth = fmin(1.1 * (double)holding->expected_rows / (double)rows->links.count,
                         (double)holding->room / (double)held_rows_memory(rows));
    for (size_t i = 0; i < holding->schema->field_count; i++)
        if (holding->wanted[i])
            reserve_column(&copying->segment->columns[i], growth);
    if (VECTOR_RESERVE(&rows->links, (size_t)((double)rows->links.count * growth)))
        vector_will_fill(rows->links.items, rows->links.capacity * sizeof(Link));
    copying->has_reserved = true;
}

// Hidden rows are copied too, which is cheaper than picking the others out.
static bool add_batch(Copying *copying, const SourceBatch *source, Error *error) {
    const Batch *batch = source->batch;
    if ((!copying->segment && !open_segment(copying, error)) || !add_runs(copying, source, error) ||
        !add_links(copying, source, error))
        return false;
    Batch *segment = copying->segment;
    for (size_t i = 0; i < segment->schema->field_count; i++)
        if (copying->holding->wanted[i] &&
            !column_append_range(&segment->columns[i], &batch->columns[i], 0, batch->row_count,
                                 error))
            return false;
    segment->row_count += batch->row_count;
    return true;
}

// The first segment takes all the room in memory. Clears `*fits` where it gives up.
static bool copy_rows(Copying *copying, bool *fits, Error *error) {
    const Holding *holding = copying->holding;
    HeldRows *rows = copying->rows;
    SourceBatch source;
    while (row_source_next(merge_source(holding->merge), &source, error)) {
        if (!source.batch)
            return close_segment(copying, error);
        *fits = source.batch->row_count <= LIMIT_MAPPED_KEYS - rows->links.count;
        if (!*fits)
            return true;
        if (!add_batch(copying, &source, error))
            return false;
        size_t bytes = batch_memory(copying->segment);
        if (!is_spilling(rows))
            rows->bytes = bytes;
        bool is_full = is_spilling(rows) ? bytes > SPILLED_SEGMENT_BYTES
                                         : held_rows_memory(rows) > holding->room;
        *fits = !is_full || holding->may_spill;
        if (!*fits)
            return true;
        if (!is_full && !is_spilling(rows) && !copying->has_reserved &&
            rows->links.count >= ROWS_OF_SAMPLE)
            reserve_like_first_rows(copying);
        if (is_full && !close_segment(copying, error))
            return false;
    }
    return false;
}

static uint32_t *bucket_of(const HeldRows *rows, uint32_t tag) {
    return &rows->buckets[((uint64_t)tag * rows->bucket_count) >> 32];
}

static bool link_rows(HeldRows *rows, Error *error) {
    Link *links = rows->links.items;
    rows->bucket_count = rows->links.count * BUCKETS_FOR_ROW + 1;
    rows->buckets = calloc(rows->bucket_count, sizeof *rows->buckets);
    if (!rows->buckets)
        return fail_no_memory(error);
    vector_will_fill(rows->buckets, rows->bucket_count * sizeof *rows->buckets);
    for (size_t row = rows->links.count; row-- > 0;) {
        if (row >= LINKS_AHEAD)
            __builtin_prefetch(bucket_of(rows, links[row - LINKS_AHEAD].tag), 1);
        if (links[row].next == HIDDEN_ROW)
            continue;
        uint32_t *bucket = bucket_of(rows, links[row].tag);
        links[row].next = *bucket;
        *bucket = (uint32_t)row + 1;
    }
    return true;
}

bool held_rows_create(const Holding *holding, HeldRows **created, Error *error) {
    HeldRows *rows = *created = calloc(1, sizeof *rows);
    if (!rows)
        return fail_no_memory(error);
    *rows = (HeldRows){.references = 1, .kept_segments = 1};
    for (size_t i = 0; i < holding->schema->field_count; i++) {
        const Type *type = &holding->schema->fields[i].type;
        if (holding->wanted[i] && (type->width || type_has_offsets(type)))
            (void)VECTOR_APPEND(&rows->columns, i);
    }
    Copying copying = {holding, rows};
    Bytes file;
    bool fits = true;
    bool ok = merge_start(holding->merge, (MergeRequest){0}, error) &&
              copy_rows(&copying, &fits, error) &&
              (!fits || (link_rows(rows, error) && spill_map(&rows->spill, &file, error)));
    buffer_free(&copying.scratch);
    visit_spilled(rows, map_buffer);
    if (!ok || !fits)
        held_rows_hold(created, NULL);
    return ok;
}

// ---- Finding

// The row is likely to match, and its columns would otherwise miss the cache one after another.
static void prefetch_row(const HeldRows *rows, size_t row) {
    const Batch *segment = rows->segments.items;
    for (size_t i = 0; row < segment->row_count && i < rows->columns.count; i++) {
        const Column *column = &segment->columns[rows->columns.items[i]];
        size_t width = column->field->type.width;
        __builtin_prefetch(width ? column->values.data + row * width
                                 : column->offsets.data + row * sizeof(uint64_t));
    }
}

void held_cursor_start(HeldCursor *cursor, HeldRows *rows, uint64_t hash) {
    held_rows_hold(&cursor->rows, rows);
    cursor->tag = (uint32_t)(hash >> 32);
    cursor->link = *bucket_of(rows, cursor->tag);
}

void held_cursor_next(HeldCursor *cursor, MergeCursor *at) {
    HeldRows *rows = cursor->rows;
    const Link *links = rows->links.items;
    for (; cursor->link; cursor->link = links[cursor->link - 1].next) {
        prefetch_row(rows, cursor->link - 1);
        if (links[cursor->link - 1].tag == cursor->tag)
            break;
    }
    at->row = at->end = 0;
    if (!cursor->link)
        return;
    size_t row = cursor->link - 1;
    const Run *run =
        &rows->runs
             .items[count_below_u64(rows->runs.items, rows->runs.count, sizeof *run, row + 1) - 1];
    cursor->link = links[row].next;
    if (run->segment >= rows->kept_segments && ++rows->mapped_reads % READS_BETWEEN_RELEASES == 0)
        spill_release(&rows->spill);
    at->row = run->first_in_segment + (row - run->first);
    at->end = at->row + 1;
    at->rows = (SourceBatch){&rows->segments.items[run->segment],
                             .first_row = run->first_number - run->first_in_segment};
    merge_set_part(at->merge, &run->part);
}
