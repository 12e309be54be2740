// Writes the two simplest forms of Lance's sequences of row ids and versions.
#include "table/write/row_lineage.h"

#include "row_ids.pb-c.h"
#include "util/message.h"

enum {
    SHORTEST_RANGE = 64 // Lance searches the segments one by one, so they should be few
};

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

static void append_id_range(uint64_t first, uint64_t count, Buffer *out) {
    Pb__NumberRange range = number_range(first, first + count);
    Pb__NumberSegment segment = PB__NUMBER_SEGMENT__INIT;
    segment.range = &range;
    append_segment(&segment, out);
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
        append_id_range(rows[start].id, end - start, out);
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

static void append_versions(const RowLineage *rows, size_t count, bool of_update, Buffer *out) {
    for (size_t start = 0, end; start < count; start = end) {
        uint64_t version = of_update ? rows[start].updated : rows[start].created;
        for (end = start + 1;
             end < count && (of_update ? rows[end].updated : rows[end].created) == version;)
            end++;
        append_run(start, end, version, out);
    }
}

// Moves the buffer's content into the arena.
static bool keep(Buffer *encoded, Arena *arena, ProtobufCBinaryData *kept) {
    kept->len = encoded->size;
    kept->data = encoded->failed ? NULL : (uint8_t *)arena_copy(arena, buffer_bytes(encoded));
    buffer_free(encoded);
    return kept->data != NULL;
}

static bool keep_all(Pb__Fragment *fragment, Buffer *ids, Buffer *created, Buffer *updated,
                     Arena *arena, Error *error) {
    fragment->has_row_ids = keep(ids, arena, &fragment->row_ids);
    fragment->has_created_at_versions = keep(created, arena, &fragment->created_at_versions);
    fragment->has_updated_at_versions = keep(updated, arena, &fragment->updated_at_versions);
    return (fragment->has_row_ids && fragment->has_created_at_versions &&
            fragment->has_updated_at_versions) ||
           fail_no_memory(error);
}

bool row_lineage_write(Pb__Fragment *fragment, const RowLineage *rows, Arena *arena, Error *error) {
    Buffer ids = {0}, created = {0}, updated = {0};
    append_ids(rows, fragment->physical_rows, &ids);
    append_versions(rows, fragment->physical_rows, false, &created);
    append_versions(rows, fragment->physical_rows, true, &updated);
    return keep_all(fragment, &ids, &created, &updated, arena, error);
}

bool row_lineage_write_new(Pb__Fragment *fragment, uint64_t first_id, uint64_t version,
                           Arena *arena, Error *error) {
    Buffer ids = {0}, created = {0}, updated = {0};
    append_id_range(first_id, fragment->physical_rows, &ids);
    append_run(0, fragment->physical_rows, version, &created);
    append_run(0, fragment->physical_rows, version, &updated);
    return keep_all(fragment, &ids, &created, &updated, arena, error);
}
