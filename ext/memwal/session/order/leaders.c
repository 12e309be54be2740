// Gathers candidates, and each time that it prunes them lets the scan pass fewer rows.
#include "memwal/session/order/leaders.h"

#include "util/order.h"

enum {
    SPARE_CANDIDATES = 32,
    MOST_TIES = 256 // beyond those that are wanted
};

void leaders_free(Leaders *leaders) {
    for (size_t i = 0; i < leaders->best.count; i++)
        order_place_free(&leaders->best.items[i].place);
    VECTOR_FREE(&leaders->best);
    VECTOR_FREE(&leaders->chosen);
    VECTOR_FREE(&leaders->chosen_of_sstables);
    conditions_free(&leaders->conditions);
}

static int compare_candidates(const void *left, const void *right) {
    const Candidate *a = left, *b = right;
    return a->descends ? order_compare(&b->place, &a->place) : order_compare(&a->place, &b->place);
}

static const Candidate *bound_of(const Leaders *leaders) {
    return &leaders->best.items[leaders->pruned - 1];
}

static Candidate candidate_at(const Leaders *leaders, const Batch *batch, size_t row) {
    return (Candidate){order_place_of(&batch->columns[leaders->term.column], row),
                       leaders->term.descends};
}

static void set_bound(Leaders *leaders, const Schema *schema, bool takes_ties) {
    size_t column = leaders->term.column;
    Relation relation = leaders->term.descends ? (takes_ties ? RELATION_AT_LEAST : RELATION_GREATER)
                                               : (takes_ties ? RELATION_AT_MOST : RELATION_LESS);
    leaders->conditions.all.items[leaders->conditions.all.count - 1] =
        order_condition(column, &schema->fields[column], relation, bound_of(leaders)->place);
}

// There are more than are wanted.
static void prune(Leaders *leaders, const Schema *schema) {
    Candidate earlier = leaders->pruned ? *bound_of(leaders) : (Candidate){0};
    VECTOR_SORT(&leaders->best, compare_candidates);
    Candidate *all = leaders->best.items, *last = &all[leaders->wanted - 1];
    size_t kept = leaders->wanted, count = leaders->best.count;
    while (kept < count && compare_candidates(&all[kept], last) == 0)
        kept++;
    leaders->lacks_ties = kept > leaders->wanted + MOST_TIES ||
                          (leaders->lacks_ties && compare_candidates(&earlier, last) == 0);
    leaders->best.count = leaders->pruned = leaders->lacks_ties ? leaders->wanted : kept;
    while (count > leaders->pruned)
        order_place_free(&all[--count].place);
    set_bound(leaders, schema, !leaders->lacks_ties);
}

// Values mostly rise through a table, so a descending order finds its leaders from the end.
static bool take_batch(Leaders *leaders, const SourceBatch *rows, const Part *part, Error *error) {
    size_t count = rows->batch->row_count;
    for (size_t i = 0; i < count; i++) {
        size_t row = leaders->term.descends ? count - 1 - i : i;
        if (rows->hidden && bitmap_get(rows->hidden, row))
            continue;
        Candidate candidate = candidate_at(leaders, rows->batch, row);
        if (leaders->pruned &&
            compare_candidates(bound_of(leaders), &candidate) < leaders->lacks_ties)
            continue;
        candidate.kind = part->kind;
        candidate.row = (SstableRow){part->place, source_row_number(rows, row)};
        if (!VECTOR_RESERVE(&leaders->best, 1) || !order_place_keep(&candidate.place))
            return fail_no_memory(error);
        leaders->best.items[leaders->best.count++] = candidate;
        if (leaders->best.count > 2 * size_max(leaders->pruned, leaders->wanted) + SPARE_CANDIDATES)
            prune(leaders, rows->batch->schema);
    }
    return true;
}

static bool make_first_pass(Leaders *leaders, Reading *reading, MergeShape shape,
                            MergeRequest request, Error *error) {
    request.scan.last_first = leaders->term.descends;
    Merge *merge = reading_take_tester(reading, shape, &leaders->conditions, error);
    SourceBatch rows;
    bool ok = merge && merge_start(merge, request, error);
    while (ok && (ok = row_source_next(merge_source(merge), &rows, error)) && rows.batch)
        ok = take_batch(leaders, &rows, merge_part(merge), error);
    merge_free(merge);
    return ok;
}

static int compare_rows(const void *left, const void *right) {
    const SstableRow *a = left, *b = right;
    return a->place != b->place ? order_by_u64(a, b) : order_by_u64(&a->number, &b->number);
}

static bool choose_rows(Leaders *leaders, Error *error) {
    RowAddresses addresses = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < leaders->best.count; i++) {
        const Candidate *each = &leaders->best.items[i];
        ok = each->kind == PART_BASE ? VECTOR_APPEND(&addresses, each->row.number)
                                     : each->kind != PART_SSTABLE ||
                                           VECTOR_APPEND(&leaders->chosen_of_sstables, each->row);
    }
    VECTOR_SORT(&leaders->chosen_of_sstables, compare_rows);
    ok = (ok || fail_no_memory(error)) && row_addresses_join(&addresses, &leaders->chosen, error);
    VECTOR_FREE(&addresses);
    return ok;
}

bool leaders_find(Leaders *leaders, Reading *reading, MergeShape shape, MergeRequest *request,
                  Error *error) {
    const Schema *schema = &reading->view.base->snapshot->schema;
    if (!conditions_extend(&leaders->conditions, request->scan.conditions,
                           condition_of_any(leaders->term.column), error))
        return false;
    request->scan.conditions = &leaders->conditions;
    if (!make_first_pass(leaders, reading, shape, *request, error))
        return false;
    if (leaders->best.count > leaders->wanted || leaders->pruned)
        prune(leaders, schema);
    leaders->ties_left = SIZE_MAX;
    if (leaders->pruned) {
        set_bound(leaders, schema, true);
        while (compare_candidates(&leaders->best.items[leaders->before_left], bound_of(leaders)))
            leaders->before_left++;
        if (!leaders->breaks_ties && schema->fields[leaders->term.column].type.kind != TYPE_DECIMAL)
            leaders->ties_left = leaders->wanted - leaders->before_left;
    }
    request->scan.chosen = leaders->lacks_ties ? NULL : &leaders->chosen;
    request->chosen_of_sstables = leaders->lacks_ties ? NULL : &leaders->chosen_of_sstables;
    return leaders->lacks_ties || choose_rows(leaders, error);
}

bool leaders_admit(Leaders *leaders, const Batch *batch, size_t row) {
    if (!leaders->pruned)
        return true;
    Candidate candidate = candidate_at(leaders, batch, row);
    int order = compare_candidates(&candidate, bound_of(leaders));
    size_t *left = order < 0 ? &leaders->before_left : &leaders->ties_left;
    if (order > 0 || !*left)
        return false;
    --*left;
    return true;
}
