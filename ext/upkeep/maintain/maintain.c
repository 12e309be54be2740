// Takes a table through the steps, for advice or for action.
#include "upkeep/maintain/maintain.h"

#include "table/commit/next_version.h"

static const UpkeepStep *const steps[ACTION_COUNT] = {
    [ACTION_REPAIR] = &repair_step,   [ACTION_FLUSH] = &flush_step,
    [ACTION_COMPACT] = &compact_step, [ACTION_OPTIMIZE] = &optimize_step,
    [ACTION_INDEX] = &index_step,     [ACTION_VACUUM] = &vacuum_step,
    [ACTION_CLEANUP] = &cleanup_step,
};

const char *action_name(Action action) {
    return steps[action]->name;
}

void upkeep_free(Upkeep *upkeep) {
    VECTOR_FREE(&upkeep->advice);
    vacuum_totals_free(&upkeep->vacuumed);
    cleanup_plan_free(&upkeep->cleanup);
    snapshot_release(upkeep->latest);
    arena_free(&upkeep->memory);
}

bool upkeep_add(Upkeep *upkeep, Advice advice, const char *obstacle, Error *error) {
    advice.is_ours = !obstacle;
    if (advice.reason && obstacle)
        advice.reason = upkeep_text(upkeep, "%s, but %s", advice.reason, obstacle);
    return (advice.reason && VECTOR_APPEND(&upkeep->advice, advice)) || fail_no_memory(error);
}

// With the indexes at hand these checks read nothing, so a failure is a fact about the table.
bool upkeep_find_obstacle(Upkeep *upkeep, bool commits, const char **obstacle, Error *error) {
    Manifest *manifest = &upkeep->latest->manifest;
    const Pb__IndexSection *indexes;
    *obstacle = NULL;
    if (!manifest_indices(manifest, &indexes, error))
        return false;
    if (snapshot_check_mem_wal(upkeep->latest, error) &&
        (commits ? next_version_check : flags_check_writer)(manifest, error))
        return true;
    return !error_ends_query(error) &&
           ((*obstacle = upkeep_text(upkeep, "%s", error->message)) || fail_no_memory(error));
}

static bool open_latest(Upkeep *upkeep, Error *error) {
    return upkeep->latest || snapshot_open(upkeep->store, NULL, TABLE_READ, &upkeep->latest, error);
}

static bool advise(Upkeep *upkeep, Action action, Error *error) {
    return steps[action]->plan(upkeep, error) ||
           (!error_ends_query(error) &&
            upkeep_add(upkeep, (Advice){action, "This may be due"}, error->message, error));
}

// Without a latest version there is only a repair to advise, and no table may be there at all.
static bool advise_unopened(Upkeep *upkeep, Error *error) {
    const Error cause = *error;
    if (error_ends_query(error) || error->kind == ERROR_ABSENT)
        return false;
    bool ok = repair_step.plan(upkeep, error);
    if (ok && upkeep->advice.count && upkeep->advice.items->is_ours)
        return true;
    if (ok || !error_ends_query(error))
        *error = cause;
    return false;
}

// The repair is planned last, since the cleanup's plan shows whether the history needs a look.
bool upkeep_advise(Upkeep *upkeep, Error *error) {
    upkeep->is_dry_run = true;
    if (!open_latest(upkeep, error))
        return advise_unopened(upkeep, error);
    bool ok = true;
    for (Action action = ACTION_FLUSH; ok && action < ACTION_COUNT; action++)
        ok = advise(upkeep, action, error);
    size_t others = upkeep->advice.count;
    ok = ok && advise(upkeep, ACTION_REPAIR, error);
    Advice *all = upkeep->advice.items;
    for (size_t first = 0; first + others < upkeep->advice.count; first++) {
        Advice repair = all[first + others];
        memmove(all + first + 1, all + first, others * sizeof *all);
        all[first] = repair;
    }
    return ok;
}

static bool take_step(Upkeep *upkeep, Action action, Error *error) {
    const UpkeepStep *step = steps[action];
    size_t first = upkeep->advice.count;
    store_progress(upkeep->store, "%s", step->name);
    if (!open_latest(upkeep, error) || !step->plan(upkeep, error))
        return false;
    bool has_work = false;
    for (size_t i = first; i < upkeep->advice.count; i++)
        has_work |= upkeep->advice.items[i].is_ours;
    if (!has_work)
        return true;
    bool ok = step->run(upkeep, error);
    snapshot_release(upkeep->latest);
    upkeep->latest = NULL;
    return ok;
}

bool upkeep_maintain(Upkeep *upkeep, Error *error) {
    if (!open_latest(upkeep, error))
        return false;
    bool ok = true;
    for (Action action = ACTION_FLUSH; action < ACTION_COUNT; action++) {
        Error failure;
        if (take_step(upkeep, action, &failure))
            continue;
        if (error_ends_query(&failure)) {
            *error = failure;
            return false;
        }
        if (ok)
            *error = failure;
        ok = ok && fail_within(error, "the step '%s' failed, and the others had their turn",
                               action_name(action));
    }
    return ok;
}
