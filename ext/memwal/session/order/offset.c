// Counts rows with a merge of no columns, and starts the real one at the address that this gives.
#include "memwal/session/order/offset.h"

// Starts the merge, and takes the rows that it passes over off `*left`.
static bool pass_over(MergeCursor *at, uint64_t *left, Error *error) {
    bool ok = merge_cursor_start(at, (MergeRequest){0}, error);
    while (ok && !merge_cursor_at_end(at) && source_batch_count_shown(&at->rows) <= *left) {
        *left -= source_batch_count_shown(&at->rows);
        at->row = at->end;
        ok = merge_cursor_find_row(at, error);
    }
    for (; ok && !merge_cursor_at_end(at) && *left; --*left)
        ok = merge_cursor_next(at, error);
    return ok;
}

static bool start_in_base(MergeCursor *at, Merge *counter, uint64_t address, Error *error) {
    if (!merge_start(at->merge, (MergeRequest){.scan.start = &address}, error))
        return false;
    merge_pass_shards(at->merge, counter);
    return merge_cursor_find_row(at, error);
}

bool offset_start(Reading *reading, ViewKind kind, MergeCursor *at, uint64_t *count, Error *error) {
    MergeCursor counter = {reading_take_merge(reading, (MergeShape){kind}, error)};
    uint64_t left = *count;
    bool ok = counter.merge && pass_over(&counter, &left, error);
    *count -= left;
    at->row = at->end = 0;
    if (ok && !merge_cursor_at_end(&counter)) {
        uint64_t address = source_row_number(&counter.rows, counter.row);
        left = *count;
        ok = merge_part(counter.merge)->kind == PART_BASE && address >> 32 != DRAFT_FRAGMENT
                 ? start_in_base(at, counter.merge, address, error)
                 : pass_over(at, &left, error);
    }
    merge_free(counter.merge);
    return ok;
}
