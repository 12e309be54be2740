// A row that replaces one of the base keeps its id and the version that created it, however often
// the transaction has changed it. Every other physical row is new, masked ones too.
#include "table/draft/state.h"

#include "table/write/row_lineage.h"
#include "util/order.h"

typedef struct {
    const Draft *draft;
    TouchedFragments touched;
    NextVersion *next;
    RowLineage **found; // for the offsets of each touched fragment; NULL until needed
    uint64_t *origins;  // for each new row, the base's row that it stands for, or NO_ROW
} Heritage;

static void trace_origins(Heritage *heritage) {
    const Draft *draft = heritage->draft;
    memset(heritage->origins, 0xff, draft->row_count * sizeof *heritage->origins);
    for (size_t i = 0; i < draft->deletions.count; i++) {
        DraftDeletion each = draft->deletions.items[i];
        if (each.is_replaced)
            heritage->origins[each.rows_before] = each.address >> 32 == DRAFT_FRAGMENT
                                                      ? heritage->origins[(uint32_t)each.address]
                                                      : each.address;
    }
}

static int order_id_and_touched(const void *id, const void *touched) {
    return order_by_u64(id, &((const Touched *)touched)->fragment->id);
}

static int order_offsets(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static bool inherit(Heritage *heritage, uint64_t origin, RowLineage *row, Error *error) {
    uint64_t id = origin >> 32;
    uint32_t offset = (uint32_t)origin;
    const Touched *touched = VECTOR_SEARCH(&heritage->touched, &id, order_id_and_touched);
    const uint32_t *place =
        touched ? bsearch(&offset, touched->offsets, touched->count, sizeof offset, order_offsets)
                : NULL;
    if (!place)
        return fail(error, "a row that is replaced is not among the deleted ones");
    RowLineage **found = &heritage->found[touched - heritage->touched.items];
    if (!*found) {
        *found = ARENA_ARRAY(&heritage->next->memory, RowLineage, touched->count);
        if (!(*found || fail_no_memory(error)) ||
            !row_lineage_find(touched->fragment, touched->offsets, touched->count, *found, error))
            return false;
    }
    *row = (*found)[place - touched->offsets];
    row->updated = heritage->next->number;
    return true;
}

static bool number_fragment(Heritage *heritage, AddedFragment added, Error *error) {
    NextVersion *next = heritage->next;
    const DeletedBits *deleted = draft_deleted_in(heritage->draft, DRAFT_FRAGMENT);
    RowLineage *rows = malloc(added.fragment->physical_rows * sizeof *rows);
    bool ok = rows || fail_no_memory(error);
    for (uint64_t place = 0, number = added.first; ok && place < added.fragment->physical_rows;
         number++) {
        bool is_live =
            number < added.first + added.count && !deleted_bits_have(deleted, (uint32_t)number);
        if (!is_live && added.lacks_deleted)
            continue;
        if (is_live && heritage->origins[number] != NO_ROW)
            ok = inherit(heritage, heritage->origins[number], &rows[place++], error);
        else if ((ok = next->message.next_row_id < UINT64_MAX || fail(error, "no row id is left")))
            rows[place++] = (RowLineage){next->message.next_row_id++, next->number, next->number};
    }
    ok = ok && row_lineage_write(added.fragment, rows, &next->memory, error);
    free(rows);
    return ok;
}

bool draft_number_rows(const Draft *draft, TouchedFragments touched, const AddedFragment *added,
                       size_t count, NextVersion *next, Error *error) {
    Heritage heritage = {draft, touched, next};
    bool inherits = count && touched.count && (next->message.reader_flags & FLAG_STABLE_ROW_IDS);
    bool ok = true;
    if (inherits) {
        heritage.found = ARENA_ARRAY(&next->memory, RowLineage *, touched.count);
        heritage.origins = ARENA_ARRAY(&next->memory, uint64_t, draft->row_count);
        if (!heritage.found || !heritage.origins)
            return fail_no_memory(error);
        trace_origins(&heritage);
    }
    for (size_t i = 0; ok && i < count; i++)
        ok = inherits ? number_fragment(&heritage, added[i], error)
                      : next_version_number_rows(next, added[i].fragment, error);
    return ok;
}
