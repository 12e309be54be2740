// The steps that free space: the vacuum of the MemWAL, and then the cleanup of the base table.
#include "upkeep/maintain/maintain.h"

#include "table/fragments.h"

#define LEAST_WAITING_BYTES (64 * KIB)

// Every table in use has bytes that wait. They are worth a word once they outweigh its rows.
static bool is_worth_advice(Upkeep *upkeep, const Advice *advice, bool *worth, Error *error) {
    FragmentTotals live;
    *worth = advice->freed_bytes.value > 0;
    if (*worth || advice->waiting_bytes.value < LEAST_WAITING_BYTES)
        return true;
    if (!fragments_total(&upkeep->latest->manifest, &live, error))
        return false;
    *worth = !live.data_bytes.unknown && advice->waiting_bytes.value > live.data_bytes.value;
    return true;
}

// ---- Vacuum

static bool advise_vacuum(Upkeep *upkeep, const VacuumTotals *totals, Error *error) {
    uint64_t freed = totals->bytes + totals->emptied_bytes;
    Advice advice = {
        ACTION_VACUUM,
        upkeep_text(
            upkeep,
            "The MemWAL has %s in %s that nothing needs, and %s more after the grace period",
            phrase_bytes(freed).text, phrase_count(totals->files + totals->emptied, "file").text,
            phrase_bytes(totals->waiting_bytes).text),
        .freed_bytes = {true, freed}, .waiting_bytes = {true, totals->waiting_bytes}};
    bool worth;
    bool ok = is_worth_advice(upkeep, &advice, &worth, error) &&
              (!worth || upkeep_add(upkeep, advice, NULL, error));
    for (size_t i = 0; ok && i < totals->passed_over.count; i++) {
        const PassedOverShard *shard = &totals->passed_over.items[i];
        const char *reason = upkeep_text(upkeep, "Shard %s may have files that nothing needs",
                                         shard_id_format(shard->id).text);
        ok = upkeep_add(upkeep, (Advice){ACTION_VACUUM, reason}, shard->reason, error);
    }
    return ok;
}

// A vacuum plans each shard as it comes to it, and may have lists to trim where it frees nothing.
// So only a dry run looks ahead.
static bool plan_vacuum(Upkeep *upkeep, Error *error) {
    const char *obstacle;
    if (!upkeep->latest->mem_wal)
        return true;
    if (!upkeep_find_obstacle(upkeep, false, &obstacle, error))
        return false;
    if (obstacle || !upkeep->is_dry_run)
        return upkeep_add(upkeep,
                          (Advice){ACTION_VACUUM, "The MemWAL may have files that nothing needs"},
                          obstacle, error);
    return vacuum_foresee(upkeep->latest, upkeep->options.older_than, &upkeep->vacuumed, error) &&
           advise_vacuum(upkeep, &upkeep->vacuumed, error);
}

static bool run_vacuum(Upkeep *upkeep, Error *error) {
    return vacuum_run(upkeep->latest, upkeep->options.older_than, &upkeep->vacuumed, error);
}

const UpkeepStep vacuum_step = {"vacuum", plan_vacuum, run_vacuum};

// ---- Cleanup

static const char *describe_cleanup(Upkeep *upkeep, const CleanupPlan *plan) {
    Phrase versions = phrase_count(plan->now.versions, "old version");
    Phrase bytes = phrase_bytes(plan->now.bytes);
    Phrase later_versions = phrase_count(plan->waiting.versions, "old version");
    Phrase later_bytes = phrase_bytes(plan->waiting.bytes);
    if (!plan->waiting.bytes)
        return upkeep_text(upkeep, "%s and %s can go now", versions.text, bytes.text);
    if (!plan->now.bytes)
        return upkeep_text(upkeep, "%s and %s can go after the grace period", later_versions.text,
                           later_bytes.text);
    return upkeep_text(upkeep, "%s and %s can go now, and %s and %s after the grace period",
                       versions.text, bytes.text, later_versions.text, later_bytes.text);
}

static bool plan_cleanup(Upkeep *upkeep, Error *error) {
    const CleanupPlan *plan = &upkeep->cleanup;
    CleanupOptions options = {upkeep->options.older_than, .clones = upkeep->options.clones,
                              .no_catalog = upkeep->options.no_catalog,
                              .looks_ahead = upkeep->is_dry_run};
    if (!cleanup_plan(upkeep->store, options, &upkeep->cleanup, error))
        return false;
    if (plan->passed_over)
        return upkeep_add(upkeep, (Advice){ACTION_CLEANUP, "Old versions may take up space"},
                          plan->passed_over, error);
    Advice advice = {ACTION_CLEANUP, describe_cleanup(upkeep, plan),
                     .freed_bytes = {true, plan->now.bytes},
                     .waiting_bytes = {true, plan->waiting.bytes}};
    bool worth = true; // to a run, which makes no request if the plan is empty
    return (!upkeep->is_dry_run || is_worth_advice(upkeep, &advice, &worth, error)) &&
           (!worth || upkeep_add(upkeep, advice, NULL, error));
}

static bool run_cleanup(Upkeep *upkeep, Error *error) {
    return cleanup_run(&upkeep->cleanup, &upkeep->cleaned, error);
}

const UpkeepStep cleanup_step = {"cleanup", plan_cleanup, run_cleanup};
