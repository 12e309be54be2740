// Takes a table through the steps, for advice or for action.
#include "upkeep/maintain/maintain.h"

#include "table/commit/next_version.h"

#include <inttypes.h>
#include <stdio.h>

static const UpkeepStep repair_step = {"repair"};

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

Phrase phrase_count(uint64_t count, const char *noun) {
    Phrase phrase;
    char digits[24];
    size_t length = (size_t)snprintf(digits, sizeof digits, "%" PRIu64, count), used = 0;
    for (size_t i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            phrase.text[used++] = ',';
        phrase.text[used++] = digits[i];
    }
    snprintf(phrase.text + used, sizeof phrase.text - used, " %s%s", noun, count == 1 ? "" : "s");
    return phrase;
}

Phrase phrase_bytes(uint64_t bytes) {
    if (bytes < 1000)
        return phrase_count(bytes, "byte");
    const char *prefix = "kMGTPE";
    uint64_t tenths = bytes / 100;
    for (; tenths >= 10000; tenths /= 1000)
        prefix++;
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%" PRIu64 ".%" PRIu64 " %cB", tenths / 10,
             tenths % 10, *prefix);
    return phrase;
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

bool upkeep_advise(Upkeep *upkeep, Error *error) {
    upkeep->is_dry_run = true;
    bool ok = open_latest(upkeep, error);
    for (Action action = 0; ok && action < ACTION_COUNT; action++)
        ok = !steps[action]->plan || steps[action]->plan(upkeep, error) ||
             (!error_ends_query(error) &&
              upkeep_add(upkeep, (Advice){action, "This may be due"}, error->message, error));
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
