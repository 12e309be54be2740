// Whether the stable row ids in a manifest fit their fragments, and are unique.
#include "doctor/checks/base/manifest.h"

#include "row_ids.pb-c.h"
#include "table/flags.h"
#include "table/fragments.h"
#include "util/message.h"

typedef struct {
    uint64_t first, last;
} IdRun;

typedef struct {
    Inventory *inventory;
    const Manifest *manifest;
    Arena scratch;
    // Of the fragments without deletions. An update leaves a row's id in its deleted copy too.
    VECTOR(IdRun) live;
    bool out_of_memory;

    // Of the sequence that is being read.
    bool is_live;
    Count count;
    uint64_t highest;
} RowIdCheck;

static void add_run(RowIdCheck *check, uint64_t first, uint64_t count) {
    if (!count)
        return;
    IdRun run = {first, first + (count - 1)};
    count_add(&check->count, (Count){count, run.last < first});
    check->highest = size_max(check->highest, run.last);
    if (!check->is_live || check->live.count >= LIMIT_ROW_ID_RUNS)
        return;
    IdRun *before = check->live.count ? &check->live.items[check->live.count - 1] : NULL;
    if (before && before->last < first && before->last + 1 == first)
        before->last = run.last;
    else
        check->out_of_memory |= !VECTOR_APPEND(&check->live, run);
}

// False past the end.
static bool number_at(const Pb__NumberArray *array, size_t index, uint64_t *number) {
    if (!array)
        return false;
    size_t width = array->two_bytes ? 2 : array->four_bytes ? 4 : 8;
    const Pb__PackedNumbers *packed = width == 2   ? array->two_bytes
                                      : width == 4 ? array->four_bytes
                                                   : array->eight_bytes;
    if (!packed || index >= packed->numbers.len / width)
        return false;
    *number = 0;
    memcpy(number, packed->numbers.data + index * width, width);
    *number += packed->origin;
    return true;
}

static void add_range(RowIdCheck *check, uint64_t start, uint64_t end) {
    if (end < start)
        check->count.unknown = true;
    else
        add_run(check, start, end - start);
}

static void add_segment(RowIdCheck *check, const Pb__NumberSegment *segment) {
    uint64_t number;
    if (segment->range) {
        add_range(check, segment->range->start, segment->range->end);
    } else if (segment->holed_range) {
        uint64_t from = segment->holed_range->start;
        for (size_t i = 0; number_at(segment->holed_range->holes, i, &number);
             i++, from = number + 1)
            add_range(check, from, number);
        add_range(check, from, segment->holed_range->end);
    } else if (segment->masked_range) {
        const Pb__MaskedRange *range = segment->masked_range;
        for (uint64_t i = 0; i < range->end - range->start && i / 8 < range->mask.len; i++)
            add_run(check, range->start + i, range->mask.data[i / 8] >> (i % 8) & 1);
    } else {
        const Pb__NumberArray *array = segment->sorted ? segment->sorted : segment->unsorted;
        for (size_t i = 0; number_at(array, i, &number); i++)
            add_run(check, number, 1);
    }
}

static void start_sequence(RowIdCheck *check, bool is_live) {
    arena_reset(&check->scratch);
    check->is_live = is_live;
    check->count = (Count){0};
    check->highest = 0;
}

static bool judge_count(RowIdCheck *check, const Pb__Fragment *fragment, bool decoded,
                        const char *what, Error *error) {
    if (!decoded && error_ends_query(error))
        return false;
    if (!decoded || check->count.unknown)
        return report(error, check->inventory, CODE_ROW_IDS_INVALID, check->manifest->key,
                      "the %s of fragment %" PRIu64 " cannot be decoded", what, fragment->id);
    return check->count.value == fragment->physical_rows ||
           report(error, check->inventory, CODE_ROW_IDS_INVALID, check->manifest->key,
                  "fragment %" PRIu64 " has %" PRIu64 " rows, but %" PRIu64 " %s", fragment->id,
                  fragment->physical_rows, check->count.value, what);
}

static bool check_ids(RowIdCheck *check, const Pb__Fragment *fragment, Error *error) {
    uint64_t next_id = check->manifest->message->next_row_id;
    if (!fragment->has_row_ids)
        return fragment->has_spilled_row_ids ||
               report(error, check->inventory, CODE_ROW_IDS_INVALID, check->manifest->key,
                      "the table has stable row ids, but fragment %" PRIu64 " has none",
                      fragment->id);
    start_sequence(check, !fragment->deletion_file);
    const Pb__RowIds *ids = message_decode(
        &pb__row_ids__descriptor, message_bytes(fragment->row_ids), &check->scratch, error);
    for (size_t i = 0; ids && i < ids->n_segments; i++)
        add_segment(check, ids->segments[i]);
    return judge_count(check, fragment, ids, "row ids", error) &&
           (!check->count.value || check->highest < next_id ||
            report(error, check->inventory, CODE_ROW_IDS_INVALID, check->manifest->key,
                   "the next new row gets the id %" PRIu64 ", but fragment %" PRIu64
                   " already has %" PRIu64,
                   next_id, fragment->id, check->highest));
}

static bool check_versions_of_rows(RowIdCheck *check, const Pb__Fragment *fragment,
                                   ProtobufCBinaryData encoded, Error *error) {
    start_sequence(check, false);
    const Pb__RowVersions *versions = message_decode(
        &pb__row_versions__descriptor, message_bytes(encoded), &check->scratch, error);
    for (size_t i = 0; versions && i < versions->n_runs; i++)
        if (versions->runs[i]->rows)
            add_segment(check, versions->runs[i]->rows);
    return judge_count(check, fragment, versions, "row versions", error);
}

static bool check_fragment(void *check, const Pb__Fragment *fragment, Error *error) {
    return check_ids(check, fragment, error) &&
           (!fragment->has_created_at_versions ||
            check_versions_of_rows(check, fragment, fragment->created_at_versions, error)) &&
           (!fragment->has_updated_at_versions ||
            check_versions_of_rows(check, fragment, fragment->updated_at_versions, error));
}

static int compare_runs(const void *left, const void *right) {
    uint64_t a = ((const IdRun *)left)->first, b = ((const IdRun *)right)->first;
    return (a > b) - (a < b);
}

static bool check_unique(RowIdCheck *check, Error *error) {
    VECTOR_SORT(&check->live, compare_runs);
    for (size_t i = 1; i < check->live.count; i++)
        if (check->live.items[i].first <= check->live.items[i - 1].last)
            return report(error, check->inventory, CODE_ROW_IDS_INVALID, check->manifest->key,
                          "two live rows have the id %" PRIu64, check->live.items[i].first);
    return true;
}

bool check_row_ids(Inventory *inventory, Manifest *manifest, Error *error) {
    if (!(manifest->message->reader_flags & FLAG_STABLE_ROW_IDS))
        return true;
    RowIdCheck check = {inventory, manifest};
    bool ok = fragments_visit(manifest, check_fragment, &check, error) &&
              (!check.out_of_memory || fail_no_memory(error)) && check_unique(&check, error);
    VECTOR_FREE(&check.live);
    arena_free(&check.scratch);
    return ok;
}
