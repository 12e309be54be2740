// Reads every form of Lance's sequences of row ids and versions, and writes the two simplest.
#include "table/commit/row_lineage.h"

#include "row_ids.pb-c.h"
#include "util/message.h"

enum {
    SHORTEST_RANGE = 64 // Lance searches the segments one by one, so they should be few
};

typedef struct {
    uint64_t base;
    const uint8_t *data;
    size_t width, count;
} Numbers;

// A segment of any form, read in ascending order of position.
typedef struct {
    uint64_t length;
    uint64_t start;
    Numbers listed; // the numbers themselves, if it has a width
    Numbers holes;
    const uint8_t *present;
    uint64_t skipped; // absent numbers that have been passed
    uint64_t passed;  // present ones, with a bitmap
} SegmentCursor;

static bool numbers_open(const Pb__NumberArray *array, Numbers *numbers) {
    if (!array)
        return false;
    const Pb__PackedNumbers *packed = array->two_bytes    ? array->two_bytes
                                      : array->four_bytes ? array->four_bytes
                                                          : array->eight_bytes;
    size_t width = array->two_bytes ? 2 : array->four_bytes ? 4 : 8;
    if (!packed || packed->numbers.len % width)
        return false;
    *numbers = (Numbers){width < 8 ? packed->origin : 0, packed->numbers.data, width,
                         packed->numbers.len / width};
    return true;
}

static uint64_t number_at(const Numbers *numbers, size_t index) {
    uint64_t offset = 0;
    memcpy(&offset, numbers->data + index * numbers->width, numbers->width);
    return numbers->base + offset;
}

static bool open_range(SegmentCursor *cursor, uint64_t start, uint64_t end) {
    cursor->start = start;
    cursor->length = end - start - cursor->holes.count;
    return start <= end && cursor->holes.count <= end - start;
}

static bool open_bitmap(SegmentCursor *cursor, const Pb__MaskedRange *range) {
    if (!open_range(cursor, range->start, range->end) ||
        bitmap_size(cursor->length) > range->mask.len)
        return false;
    uint64_t span = cursor->length;
    cursor->present = range->mask.data;
    for (uint64_t bit = 0; bit < span; bit++)
        cursor->length -= !bitmap_get(cursor->present, bit);
    return true;
}

static bool segment_open(const Pb__NumberSegment *segment, SegmentCursor *cursor) {
    *cursor = (SegmentCursor){0};
    if (!segment)
        return false;
    if (segment->range)
        return open_range(cursor, segment->range->start, segment->range->end);
    if (segment->holed_range)
        return numbers_open(segment->holed_range->holes, &cursor->holes) &&
               open_range(cursor, segment->holed_range->start, segment->holed_range->end);
    if (segment->masked_range)
        return open_bitmap(cursor, segment->masked_range);
    if (!numbers_open(segment->sorted ? segment->sorted : segment->unsorted, &cursor->listed))
        return false;
    cursor->length = cursor->listed.count;
    return true;
}

// `position` is below the length, and not below that of the call before.
static uint64_t segment_number(SegmentCursor *cursor, uint64_t position) {
    if (cursor->listed.width)
        return number_at(&cursor->listed, position);
    while (cursor->present) {
        if (!bitmap_get(cursor->present, cursor->passed + cursor->skipped))
            cursor->skipped++;
        else if (cursor->passed < position)
            cursor->passed++;
        else
            break;
    }
    while (cursor->skipped < cursor->holes.count &&
           number_at(&cursor->holes, cursor->skipped) <= cursor->start + position + cursor->skipped)
        cursor->skipped++;
    return cursor->start + position + cursor->skipped;
}

static bool find_ids(const Pb__RowIds *ids, const uint32_t *offsets, size_t count,
                     RowLineage *found) {
    size_t done = 0;
    uint64_t first = 0;
    for (size_t i = 0; i < ids->n_segments && done < count; i++) {
        SegmentCursor cursor;
        if (!segment_open(ids->segments[i], &cursor))
            return false;
        for (; done < count && offsets[done] - first < cursor.length; done++)
            found[done] = (RowLineage){segment_number(&cursor, offsets[done] - first), 1};
        first += cursor.length;
    }
    return done == count;
}

// Lance takes a row without a recorded version to be from version 1.
static bool find_created(const Pb__RowVersions *versions, const uint32_t *offsets, size_t count,
                         RowLineage *found) {
    size_t done = 0;
    uint64_t first = 0;
    for (size_t i = 0; i < versions->n_runs && done < count; i++) {
        SegmentCursor cursor;
        if (!segment_open(versions->runs[i]->rows, &cursor))
            return false;
        for (; done < count && offsets[done] - first < cursor.length; done++)
            found[done].created = versions->runs[i]->version;
        first += cursor.length;
    }
    return done == count || versions->n_runs == 0;
}

bool row_lineage_find(const Pb__Fragment *fragment, const uint32_t *offsets, size_t count,
                      RowLineage *found, Error *error) {
    if (fragment->base.n_unknown_fields)
        return fail(error, "unsupported field %u, which may hold row ids or versions",
                    (unsigned)fragment->base.unknown_fields[0].tag);
    Arena arena = {0};
    const Pb__RowIds *ids =
        message_decode(&pb__row_ids__descriptor, message_bytes(fragment->row_ids), &arena, error);
    const Pb__RowVersions *created =
        ids ? message_decode(&pb__row_versions__descriptor,
                             message_bytes(fragment->created_at_versions), &arena, error)
            : NULL;
    bool ok =
        created &&
        ((find_ids(ids, offsets, count, found) && find_created(created, offsets, count, found)) ||
         fail(error, "damaged: its row ids or versions are malformed, or fewer than its rows"));
    arena_free(&arena);
    return ok;
}

// Messages in a row decode as one with their repeated fields joined, so each part is its own.
static void append_segment(Pb__NumberSegment *segment, Buffer *out) {
    Pb__RowIds ids = PB__ROW_IDS__INIT;
    ids.segments = &segment;
    ids.n_segments = 1;
    message_encode(&ids.base, out);
}

static Pb__NumberRange number_range(uint64_t start, uint64_t end) {
    Pb__NumberRange range = PB__NUMBER_RANGE__INIT;
    range.has_start = range.has_end = true;
    range.start = start;
    range.end = end;
    return range;
}

static void append_listed_ids(const RowLineage *rows, size_t count, Buffer *out) {
    if (!count)
        return;
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t i = 0; i < count; i++) {
        least = size_min(least, rows[i].id);
        most = size_max(most, rows[i].id);
    }
    bool narrow = most - least <= UINT32_MAX;
    Buffer offsets = {0};
    for (size_t i = 0; i < count; i++) {
        if (narrow)
            buffer_append_u32(&offsets, (uint32_t)(rows[i].id - least));
        else
            buffer_append_u64(&offsets, rows[i].id);
    }
    Pb__PackedNumbers packed = PB__PACKED_NUMBERS__INIT;
    Pb__NumberArray array = PB__NUMBER_ARRAY__INIT;
    Pb__NumberSegment segment = PB__NUMBER_SEGMENT__INIT;
    packed.has_origin = narrow;
    packed.origin = least;
    packed.has_numbers = true;
    packed.numbers = (ProtobufCBinaryData){offsets.size, offsets.data};
    *(narrow ? &array.four_bytes : &array.eight_bytes) = &packed;
    segment.unsorted = &array;
    out->failed |= offsets.failed;
    append_segment(&segment, out);
    buffer_free(&offsets);
}

static void append_ids(const RowLineage *rows, size_t count, Buffer *out) {
    size_t written = 0;
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start + 1; end < count && rows[end].id == rows[end - 1].id + 1;)
            end++;
        if (end - start < size_min(SHORTEST_RANGE, count))
            continue;
        append_listed_ids(rows + written, start - written, out);
        Pb__NumberRange range = number_range(rows[start].id, rows[end - 1].id + 1);
        Pb__NumberSegment segment = PB__NUMBER_SEGMENT__INIT;
        segment.range = &range;
        append_segment(&segment, out);
        written = end;
    }
    append_listed_ids(rows + written, count - written, out);
}

static void append_run(size_t start, size_t end, uint64_t version, Buffer *out) {
    Pb__NumberRange range = number_range(start, end);
    Pb__NumberSegment segment = PB__NUMBER_SEGMENT__INIT;
    Pb__RowVersionRun run = PB__ROW_VERSION_RUN__INIT, *runs = &run;
    Pb__RowVersions versions = PB__ROW_VERSIONS__INIT;
    segment.range = &range;
    run.rows = &segment;
    run.has_version = true;
    run.version = version;
    versions.runs = &runs;
    versions.n_runs = 1;
    message_encode(&versions.base, out);
}

static void append_created(const RowLineage *rows, size_t count, Buffer *out) {
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start + 1; end < count && rows[end].created == rows[start].created;)
            end++;
        append_run(start, end, rows[start].created, out);
    }
}

// Moves the buffer's content into the arena.
static bool keep(Buffer *encoded, Arena *arena, ProtobufCBinaryData *kept) {
    kept->len = encoded->size;
    kept->data = encoded->failed ? NULL : (uint8_t *)arena_copy(arena, buffer_bytes(encoded));
    buffer_free(encoded);
    return kept->data != NULL;
}

bool row_lineage_write(Pb__Fragment *fragment, const RowLineage *rows, uint64_t version,
                       Arena *arena, Error *error) {
    Buffer ids = {0}, created = {0}, updated = {0};
    append_ids(rows, fragment->physical_rows, &ids);
    append_created(rows, fragment->physical_rows, &created);
    append_run(0, fragment->physical_rows, version, &updated);
    fragment->has_row_ids = keep(&ids, arena, &fragment->row_ids);
    fragment->has_created_at_versions = keep(&created, arena, &fragment->created_at_versions);
    fragment->has_updated_at_versions = keep(&updated, arena, &fragment->updated_at_versions);
    return (fragment->has_row_ids && fragment->has_created_at_versions &&
            fragment->has_updated_at_versions) ||
           fail_no_memory(error);
}
