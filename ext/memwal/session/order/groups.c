// Finds the values by a scan that passes only rows of those not yet met.
#include "memwal/session/order/groups.h"

enum {
    MOST_SAMPLED_GROUPS = 12,
    LEAST_FRAGMENT_ROWS = 8192 // on average, since each is opened for each group
};

void groups_free(Groups *groups) {
    for (size_t i = 0; i < groups->count; i++) {
        merge_free(groups->all[i].merge);
        conditions_free(&groups->all[i].conditions);
        order_place_free(&groups->all[i].place);
        groups->all[i] = (Group){0};
    }
    groups->count = groups->next = 0;
}

static bool is_known(const Groups *groups, const OrderPlace *place) {
    for (size_t i = 0; i < groups->count; i++)
        if (order_compare(&groups->all[i].place, place) == 0)
            return true;
    return false;
}

static bool meet_values(Groups *groups, const SourceBatch *rows, size_t position,
                        Conditions *unknown, Error *error) {
    const Column *column = &rows->batch->columns[position];
    for (size_t row = 0; row < rows->batch->row_count && groups->count <= MOST_GROUPS; row++) {
        OrderPlace place = order_place_of(column, row);
        if ((rows->hidden && bitmap_get(rows->hidden, row)) || is_known(groups, &place))
            continue;
        if (!order_place_keep(&place))
            return fail_no_memory(error);
        groups->all[groups->count++].place = place;
        if (!conditions_extend(unknown, NULL,
                               order_condition(position, column->field, RELATION_IS_NOT, place),
                               error))
            return false;
    }
    return true;
}

static bool sample(Groups *groups, Snapshot *base, size_t column, bool at_end, Error *error) {
    Conditions unknown = {0};
    RowSource *source = NULL;
    SourceBatch rows;
    bool *wanted = calloc(base->schema.field_count, sizeof *wanted);
    if (!wanted)
        return fail_no_memory(error);
    wanted[column] = true;
    bool ok = conditions_extend(&unknown, NULL, condition_of_any(column), error) &&
              table_scan_open(&base->manifest, &base->schema, wanted,
                              (ScanRequest){&unknown, .last_first = at_end}, &source, error) &&
              row_source_next(source, &rows, error) &&
              (!rows.batch || meet_values(groups, &rows, column, &unknown, error));
    row_source_close(source);
    conditions_free(&unknown);
    free(wanted);
    return ok;
}

bool groups_seem_few(Snapshot *base, size_t column) {
    Groups groups = {0};
    FragmentTotals totals;
    Error ignored;
    bool few = base->store->traits.cheap_requests && base->manifest.fragment_count &&
               fragments_total_rows(&base->manifest, &totals, &ignored) &&
               totals.physical_rows.value / base->manifest.fragment_count >= LEAST_FRAGMENT_ROWS;
    for (int at_end = 0; few && at_end <= 1; at_end++)
        few =
            sample(&groups, base, column, at_end, &ignored) && groups.count <= MOST_SAMPLED_GROUPS;
    groups_free(&groups);
    return few;
}

static bool find_values(Groups *groups, Reading *reading, MergeShape shape, MergeRequest request,
                        size_t column, Error *error) {
    Conditions unknown = {0};
    Merge *merge = NULL;
    SourceBatch rows;
    bool ok =
        conditions_extend(&unknown, request.scan.conditions, condition_of_any(column), error) &&
        (merge = reading_take_tester(reading, shape, &unknown, error));
    request.scan.conditions = &unknown;
    ok = ok && merge_start(merge, request, error);
    while (ok && groups->count <= MOST_GROUPS &&
           (ok = row_source_next(merge_source(merge), &rows, error)) && rows.batch)
        ok = meet_values(groups, &rows, column, &unknown, error);
    merge_free(merge);
    conditions_free(&unknown);
    return ok;
}

static int compare_groups(const void *left, const void *right) {
    return order_compare(&((const Group *)left)->place, &((const Group *)right)->place);
}

static int compare_groups_downwards(const void *higher, const void *lower) {
    return compare_groups(lower, higher);
}

bool groups_start(Groups *groups, Reading *reading, MergeShape shape, MergeRequest request,
                  OrderTerm term, bool *are_few, Error *error) {
    const Field *field = &reading->view.base->snapshot->schema.fields[term.column];
    const Conditions *given = request.scan.conditions;
    if (!find_values(groups, reading, shape, request, term.column, error))
        return false;
    *are_few = groups->count <= MOST_GROUPS;
    if (!*are_few)
        groups_free(groups);
    qsort(groups->all, groups->count, sizeof *groups->all,
          term.descends ? compare_groups_downwards : compare_groups);
    for (Group *group = groups->all; group < groups->all + groups->count; group++) {
        request.scan.conditions = &group->conditions;
        group->merge = reading_take_merge(reading, shape, error);
        if (!group->merge ||
            !conditions_extend(&group->conditions, given,
                               order_condition(term.column, field, RELATION_IS, group->place),
                               error) ||
            !merge_start(group->merge, request, error))
            return false;
    }
    return true;
}

bool groups_find_row(Groups *groups, MergeCursor *at, Error *error) {
    for (bool ok = !groups->next || merge_cursor_find_row(at, error);;
         ok = merge_cursor_find_row(at, error)) {
        if (!ok || !merge_cursor_at_end(at) || groups->next == groups->count)
            return ok;
        merge_free(at->merge);
        *at = (MergeCursor){groups->all[groups->next].merge};
        groups->all[groups->next++].merge = NULL;
    }
}
