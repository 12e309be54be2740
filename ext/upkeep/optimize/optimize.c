// Commits merges until no more is worth it.
#include "upkeep/optimize/parts.h"

#include "upkeep/index/index.h"

#include <inttypes.h>

enum {
    // What one whole plan leaves can be worth a second. Only a busy writer would give cause for
    // more.
    MOST_WHOLE_PLANS = 2
};

typedef struct {
    const OptimizeOptions *options;
    Crew crew;
    Rewriting rewriting;
    Segments segments;
} Optimization;

static bool plan_on(Optimization *optimization, Snapshot *base, Error *error) {
    Rewriting *rewriting = &optimization->rewriting;
    rewriting_free(rewriting);
    rewriting->base = snapshot_retain(base);
    return optimize_plan(base, optimization->options, &rewriting->plan, error);
}

static bool prepare(void *context, Snapshot *base, Error *error) {
    Optimization *optimization = context;
    Rewriting *rewriting = &optimization->rewriting;
    return (base == rewriting->base || plan_on(optimization, base, error)) &&
           (!rewriting->plan.fragments.count ||
            rewriting_run(rewriting, &optimization->crew, optimization->options->max_bytes, error));
}

// Both the manifest and a group list fragments by rising id.
static bool has_same_fragments(Rewriting *rewriting, const PlannedFragment *group, size_t count,
                               Manifest *latest, bool *same, Error *error) {
    FragmentPosition position = {0};
    Fragment now, before;
    for (size_t i = 0; *same && i < count; i++) {
        do {
            if (!fragments_next(latest, &position, &now, same, error))
                return false;
        } while (*same && now.id != group[i].id);
        if (*same &&
            !fragments_next(&rewriting->base->manifest,
                            &(FragmentPosition){group[i].position.offset}, &before, same, error))
            return false;
        *same = *same && bytes_equal(now.encoded, before.encoded);
    }
    return true;
}

// An index may have been built over some of them meanwhile.
static bool may_move_together(const Segments *segments, const PlannedFragment *group,
                              size_t count) {
    Buffer first = {0}, other = {0};
    bool may = !segments_classify(segments, group->id, &first);
    for (size_t i = 1; may && i < count; i++) {
        buffer_truncate(&other, 0);
        segments_classify(segments, group[i].id, &other);
        may = !first.failed && !other.failed &&
              bytes_equal(buffer_bytes(&first), buffer_bytes(&other));
    }
    buffer_free(&first);
    buffer_free(&other);
    return may;
}

static bool holds(void *context, Snapshot *latest, bool *holds, Error *error) {
    Optimization *optimization = context;
    Rewriting *rewriting = &optimization->rewriting;
    const PlannedFragment *group = rewriting->plan.fragments.items;
    bool ok = segments_read(latest, optimization->options->uncover, &optimization->segments, error);
    *holds = !(latest->manifest.message->reader_flags & FLAG_TAGGED_REUSE);
    for (size_t i = 0; ok && *holds && i < rewriting->groups.count;
         group += rewriting->groups.items[i++].removed) {
        size_t count = rewriting->groups.items[i].removed;
        *holds = may_move_together(&optimization->segments, group, count);
        ok = has_same_fragments(rewriting, group, count, &latest->manifest, holds, error);
    }
    return ok;
}

static bool apply(void *context, NextVersion *next, Error *error) {
    Optimization *optimization = context;
    const Rewriting *rewriting = &optimization->rewriting;
    Segments *segments = &optimization->segments;
    if (!rewriting->count)
        return true;
    for (size_t i = 0; i < rewriting->count; i++)
        if (!next_version_change_fragment(next, rewriting->plan.fragments.items[i].id, NULL, error))
            return false;
    for (size_t i = 0; i < rewriting->writer.fragments.count; i++)
        if (!next_version_add_fragment(next, &rewriting->writer.fragments.items[i], error))
            return false;
    return segments_read(next->base, optimization->options->uncover, segments, error) &&
           segments_apply(segments, rewriting->groups.items, rewriting->groups.count, next,
                          error) &&
           next_version_as_rewrite(next, rewriting->groups.items, rewriting->groups.count, error);
}

// A table with nothing to do costs no more than opening it, and need not be one that we can commit
// to.
static bool commit_merge(Optimization *optimization, Store *store, Committed *committed,
                         Error *error) {
    Operation operation = {optimization,
                           prepare,
                           holds,
                           apply,
                           .files = &optimization->rewriting.files,
                           .no_catalog = optimization->options->no_catalog};
    if (!snapshot_open(store, NULL, TABLE_READ, &operation.base, error))
        return false;
    *committed = (Committed){snapshot_version(operation.base)};
    bool ok = plan_on(optimization, operation.base, error) &&
              (!optimization->rewriting.plan.fragments.count ||
               ((optimization->crew.table || crew_start(&optimization->crew, store, error)) &&
                commit(store, &operation, committed, error)));
    snapshot_release(operation.base);
    return ok;
}

// A table that we cannot commit to has been passed over, and so are its B-trees.
static bool find_if_btrees_lag(Snapshot *latest, bool *lag, Error *error) {
    IndexPlan plan = {0};
    bool ok = index_plan(latest, false, &plan, error);
    *lag = ok && plan.btrees.count;
    if (*lag && !next_version_check(&latest->manifest, error)) {
        *lag = false;
        ok = !error_ends_query(error);
    }
    index_plan_free(&plan);
    return ok;
}

bool optimize(Store *store, const OptimizeOptions *options, OptimizeResult *result, Error *error) {
    Optimization optimization = {options};
    const Rewriting *rewriting = &optimization.rewriting;
    Committed committed = {0};
    bool ok = true;
    *result = (OptimizeResult){0};
    for (size_t whole_plans = 0; whole_plans < MOST_WHOLE_PLANS &&
                                 (ok = commit_merge(&optimization, store, &committed, error));) {
        result->passed_over = rewriting->plan.passed_over;
        if (committed.is_new || !result->version)
            result->version = committed.version;
        if (!committed.is_new)
            break;
        result->fragments_removed += rewriting->count;
        result->fragments_added += rewriting->writer.fragments.count;
        result->rows_dropped += rewriting->rows_dropped;
        whole_plans += rewriting->count == rewriting->plan.fragments.count;
    }
    result->btrees_lag = committed.is_new;
    ok =
        ok && (committed.is_new || find_if_btrees_lag(rewriting->base, &result->btrees_lag, error));
    if (!ok && result->fragments_removed)
        fail_within(error, "%" PRIu64 " fragments were merged, up to version %" PRIu64 ", but then",
                    result->fragments_removed, result->version);
    rewriting_free(&optimization.rewriting);
    VECTOR_FREE(&optimization.segments);
    if (optimization.crew.table)
        crew_free(&optimization.crew);
    return ok;
}
