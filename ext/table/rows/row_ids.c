// Reads every form of Lance's sequences of row ids and versions.
#include "table/rows/row_ids.h"

#include "row_ids.pb-c.h"
#include "util/message.h"

#define MALFORMED "damaged: its row ids or versions are malformed, or fewer than its rows"

typedef struct {
    uint64_t base;
    const uint8_t *data;
    size_t width, count;
} Numbers;

typedef struct {
    RowRunVisitor *visit;
    void *context;
    const uint64_t *version; // NULL where the numbers are ids
} Runs;

// Rows that are sought, as the runs pass by.
typedef struct {
    const uint32_t *offsets;
    size_t count;
    RowLineage *found;
    size_t member; // the offset of the one that is being filled, in a RowLineage
    size_t done;
    uint64_t passed;
} Search;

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

static bool give_range(const Runs *runs, uint64_t start, uint64_t end) {
    if (start < end)
        runs->visit(runs->context, runs->version ? *runs->version : start, end - start);
    return start <= end;
}

static bool give_holed_range(const Runs *runs, const Pb__HoledRange *range) {
    Numbers holes;
    uint64_t from = range->start;
    if (!numbers_open(range->holes, &holes))
        return false;
    for (size_t i = 0; i < holes.count; from = number_at(&holes, i++) + 1)
        if (number_at(&holes, i) >= range->end || !give_range(runs, from, number_at(&holes, i)))
            return false;
    return give_range(runs, from, range->end);
}

static bool give_masked_range(const Runs *runs, const Pb__MaskedRange *range) {
    uint64_t from = range->start;
    if (range->start > range->end || range->end - range->start > range->mask.len * 8)
        return false;
    for (uint64_t number = from; number < range->end; number++) {
        if (bitmap_get(range->mask.data, number - range->start))
            continue;
        give_range(runs, from, number);
        from = number + 1;
    }
    return give_range(runs, from, range->end);
}

static bool give_segment(const Runs *runs, const Pb__NumberSegment *segment) {
    Numbers listed;
    if (!segment)
        return false;
    if (segment->range)
        return give_range(runs, segment->range->start, segment->range->end);
    if (segment->holed_range)
        return give_holed_range(runs, segment->holed_range);
    if (segment->masked_range)
        return give_masked_range(runs, segment->masked_range);
    bool ok = numbers_open(segment->sorted ? segment->sorted : segment->unsorted, &listed);
    for (size_t i = 0; ok && i < listed.count; i++)
        ok = give_range(runs, number_at(&listed, i), number_at(&listed, i) + 1);
    return ok;
}

bool row_ids_visit(ProtobufCBinaryData ids, RowRunVisitor *visit, void *context, Error *error) {
    Arena arena = {0};
    const Pb__RowIds *all =
        message_decode(&pb__row_ids__descriptor, message_bytes(ids), &arena, error);
    bool ok = all;
    for (size_t i = 0; ok && i < all->n_segments; i++)
        ok = give_segment(&(Runs){visit, context}, all->segments[i]) || fail(error, MALFORMED);
    arena_free(&arena);
    return ok;
}

bool row_versions_visit(ProtobufCBinaryData versions, RowRunVisitor *visit, void *context,
                        Error *error) {
    Arena arena = {0};
    const Pb__RowVersions *all =
        message_decode(&pb__row_versions__descriptor, message_bytes(versions), &arena, error);
    bool ok = all;
    for (size_t i = 0; ok && i < all->n_runs; i++)
        ok = give_segment(&(Runs){visit, context, &all->runs[i]->version}, all->runs[i]->rows) ||
             fail(error, MALFORMED);
    arena_free(&arena);
    return ok;
}

static void fill_run(void *context, uint64_t number, uint64_t count) {
    Search *search = context;
    bool counts_up = search->member == offsetof(RowLineage, id);
    for (; search->done < search->count; search->done++) {
        uint64_t place =
            (search->offsets ? search->offsets[search->done] : search->done) - search->passed;
        if (place >= count)
            break;
        uint64_t value = number + (counts_up ? place : 0);
        memcpy((uint8_t *)&search->found[search->done] + search->member, &value, sizeof value);
    }
    search->passed += count;
}

static bool fill(Search search, size_t member, ProtobufCBinaryData encoded, Error *error) {
    search.member = member;
    bool are_ids = member == offsetof(RowLineage, id);
    return (are_ids ? row_ids_visit : row_versions_visit)(encoded, fill_run, &search, error) &&
           (search.done == search.count || (!are_ids && !encoded.len) || fail(error, MALFORMED));
}

// Lance takes a row without recorded versions to be from version 1, and unchanged.
bool row_lineage_find(const Pb__Fragment *fragment, const uint32_t *offsets, size_t count,
                      RowLineage *found, Error *error) {
    Search search = {offsets, count, found};
    if (fragment->base.n_unknown_fields)
        return fail(error, "unsupported field %u, which may hold row ids or versions",
                    (unsigned)fragment->base.unknown_fields[0].tag);
    for (size_t i = 0; i < count; i++)
        found[i] = (RowLineage){0, 1, 1};
    return fill(search, offsetof(RowLineage, id), fragment->row_ids, error) &&
           fill(search, offsetof(RowLineage, created), fragment->created_at_versions, error) &&
           fill(search, offsetof(RowLineage, updated),
                fragment->updated_at_versions.len ? fragment->updated_at_versions
                                                  : fragment->created_at_versions,
                error);
}
