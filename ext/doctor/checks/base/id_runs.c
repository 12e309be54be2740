// Counts the repeats among runs of row ids, and compares them with the deletions that could explain
// them.
#include "doctor/checks/base/id_runs.h"

#include "util/bytes.h"
#include "util/limits.h"

#include <inttypes.h>

// Ids that are certainly live.
typedef struct {
    uint64_t first, last;
    uint64_t before; // how many lie in earlier runs
} LiveRun;

typedef VECTOR(LiveRun) LiveRuns;

void id_runs_start_fragment(IdRuns *ids, uint64_t fragment_id, uint64_t deleted) {
    IdOwner owner = {fragment_id, deleted};
    ids->out_of_memory |= !VECTOR_APPEND(&ids->owners, owner);
}

void id_runs_add(IdRuns *ids, uint64_t first, uint64_t last) {
    if (ids->out_of_memory || ids->runs.count >= LIMIT_ROW_ID_RUNS)
        return;
    IdRun run = {first, last, ids->owners.count - 1};
    IdRun *before = ids->runs.count ? &ids->runs.items[ids->runs.count - 1] : NULL;
    if (before && before->owner == run.owner && before->last < first && before->last + 1 == first)
        before->last = last;
    else
        ids->out_of_memory |= !VECTOR_APPEND(&ids->runs, run);
}

void id_runs_free(IdRuns *ids) {
    VECTOR_FREE(&ids->runs);
    VECTOR_FREE(&ids->owners);
}

static int compare_runs(const void *left, const void *right) {
    uint64_t a = ((const IdRun *)left)->first, b = ((const IdRun *)right)->first;
    return (a > b) - (a < b);
}

static uint64_t add_or_most(uint64_t a, uint64_t b) {
    return a + b < a ? UINT64_MAX : a + b;
}

static bool gather_live(const IdRuns *ids, LiveRuns *live, Error *error) {
    for (size_t i = 0; i < ids->runs.count; i++) {
        const IdRun *run = &ids->runs.items[i];
        const LiveRun *last = live->count ? &live->items[live->count - 1] : NULL;
        if (ids->owners.items[run->owner].deleted)
            continue;
        if (last && run->first <= last->last)
            return fail(error, "two live rows have the id %" PRIu64, run->first);
        LiveRun next = {run->first, run->last,
                        last ? last->before + (last->last - last->first + 1) : 0};
        if (!VECTOR_APPEND(live, next))
            return fail_no_memory(error);
    }
    return true;
}

static uint64_t count_live_through(const LiveRuns *live, uint64_t id) {
    size_t low = 0, high = live->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (live->items[middle].first <= id)
            low = middle + 1;
        else
            high = middle;
    }
    const LiveRun *run = low ? &live->items[low - 1] : NULL;
    return run ? run->before + (size_min(id, run->last) - run->first + 1) : 0;
}

// A row whose id is live elsewhere must be one of its fragment's deleted rows.
static bool check_each_fragment(IdRuns *ids, const LiveRuns *live, Error *error) {
    for (size_t i = 0; i < ids->runs.count; i++) {
        const IdRun *run = &ids->runs.items[i];
        IdOwner *owner = &ids->owners.items[run->owner];
        if (!owner->deleted)
            continue;
        uint64_t below = run->first ? count_live_through(live, run->first - 1) : 0;
        owner->taken = add_or_most(owner->taken, count_live_through(live, run->last) - below);
        if (owner->taken > owner->deleted)
            return fail(error,
                        "two live rows have one id: fragment %" PRIu64 " deletes %" PRIu64
                        " rows, but more of its ids are live in other fragments",
                        owner->fragment_id, owner->deleted);
    }
    return true;
}

// Every use of an id but one must be a deleted row of a fragment that shares ids.
static bool check_all_together(IdRuns *ids, Error *error) {
    uint64_t repeats = 0, deleted = 0;
    const IdRun *furthest = ids->runs.items;
    for (size_t i = 1; i < ids->runs.count; i++) {
        const IdRun *run = &ids->runs.items[i];
        if (run->first <= furthest->last) {
            repeats = add_or_most(repeats, size_min(run->last, furthest->last) - run->first + 1);
            ids->owners.items[run->owner].shares_ids = true;
            ids->owners.items[furthest->owner].shares_ids = true;
        }
        furthest = run->last > furthest->last ? run : furthest;
    }
    for (size_t i = 0; i < ids->owners.count; i++)
        if (ids->owners.items[i].shares_ids)
            deleted = add_or_most(deleted, ids->owners.items[i].deleted);
    return repeats <= deleted || fail(error,
                                      "two live rows have one id: ids repeat %" PRIu64
                                      " times, but their fragments delete only %" PRIu64 " rows",
                                      repeats, deleted);
}

bool id_runs_check_unique(IdRuns *ids, Error *error) {
    if (ids->out_of_memory)
        return fail_no_memory(error);
    LiveRuns live = {0};
    VECTOR_SORT(&ids->runs, compare_runs);
    bool ok = gather_live(ids, &live, error) && check_each_fragment(ids, &live, error) &&
              check_all_together(ids, error);
    VECTOR_FREE(&live);
    return ok;
}
