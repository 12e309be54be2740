// Plans each shard in turn, counts what goes, and sweeps unless it is a dry run.
#include "upkeep/vacuum/vacuum.h"

#include "upkeep/vacuum/planner.h"
#include "upkeep/vacuum/steps.h"

// A directory without files goes too, but is no SSTable.
static bool add_plan(VacuumTotals *totals, const ShardPlan *plan, Error *error) {
    for (size_t kind = 0; kind < GARBAGE_KIND_COUNT; kind++) {
        for (size_t i = 0; i < plan->garbage[kind].count; i++) {
            const Garbage *garbage = &plan->garbage[kind].items[i];
            totals->emptied += garbage->freed_by_emptying > 0;
            totals->emptied_bytes += garbage->freed_by_emptying;
            if (garbage->reason)
                continue;
            totals->collected[kind] += garbage->file_count > 0;
            totals->files += garbage->file_count;
            totals->bytes += garbage->info.size;
        }
    }
    if (!plan->passed_over)
        return true;
    PassedOverShard shard = {plan->latest.shard.id,
                             arena_copy(&totals->memory, bytes_of_text(plan->passed_over))};
    return (shard.reason && VECTOR_APPEND(&totals->passed_over, shard)) || fail_no_memory(error);
}

static bool vacuum(Snapshot *snapshot, uint64_t older_than, bool sweeps, VacuumTotals *totals,
                   Error *error) {
    Sweep sweep = {snapshot};
    Planner *planner = NULL;
    const ShardPlan *plan;
    bool ok = planner_open(snapshot, (PlannerOptions){older_than, .is_dry_run = !sweeps}, &planner,
                           error);
    for (size_t shards = 1; ok && (ok = planner_next(planner, &plan, error)) && plan; shards++) {
        ok = (!sweeps || sweep_shard(&sweep, plan, error)) && add_plan(totals, plan, error);
        totals->trimmed = sweeps ? sweep.trimmed : totals->trimmed + plan->entries_to_trim;
        store_progress(snapshot->store, "vacuumed %zu shards", shards);
    }
    planner_close(planner);
    return ok;
}

bool vacuum_run(Snapshot *snapshot, uint64_t older_than, VacuumTotals *totals, Error *error) {
    return vacuum(snapshot, older_than, true, totals, error);
}

bool vacuum_foresee(Snapshot *snapshot, uint64_t older_than, VacuumTotals *totals, Error *error) {
    VacuumTotals later = {0};
    bool ok = vacuum(snapshot, older_than, false, totals, error) &&
              (!older_than || vacuum(snapshot, 0, false, &later, error));
    uint64_t now = totals->bytes + totals->emptied_bytes;
    totals->waiting_bytes = size_max(later.bytes + later.emptied_bytes, now) - now;
    vacuum_totals_free(&later);
    return ok;
}

void vacuum_totals_free(VacuumTotals *totals) {
    VECTOR_FREE(&totals->passed_over);
    arena_free(&totals->memory);
}
