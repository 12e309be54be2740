// Plans and sweeps each shard in turn, and reports what went and which shards were left alone.
#include "sqlite/functions/maintenance.h"

#include "upkeep/vacuum/planner.h"
#include "upkeep/vacuum/sweep.h"

enum {
    OLDER_THAN
};

static const Option options[] = {
    [OLDER_THAN] = {"older_than", OPTION_AGE, VACUUM_DEFAULT_AGE},
};

static bool sweep_shards(Planner *planner, Sweep *sweep, JsonWriter *passed_over, Error *error) {
    const ShardPlan *plan;
    while (planner_next(planner, &plan, error)) {
        if (!plan)
            return true;
        if (!sweep_shard(sweep, plan, error))
            return false;
        if (!plan->passed_over)
            continue;
        json_begin_object(passed_over, NULL);
        json_put_text(passed_over, "shard_id", shard_id_format(plan->latest.shard.id).text);
        json_put_text(passed_over, "reason", plan->passed_over);
        json_end_object(passed_over);
    }
    return false;
}

static void put_totals(const Sweep *sweep, Bytes passed_over, JsonWriter *result) {
    json_put_unsigned(result, "files", sweep->files);
    json_put_unsigned(result, "bytes", sweep->bytes);
    json_put_unsigned(result, "sstables", sweep->collected[GARBAGE_SSTABLE]);
    json_put_unsigned(result, "wal_entries", sweep->collected[GARBAGE_WAL]);
    json_put_unsigned(result, "shard_manifests", sweep->collected[GARBAGE_SHARD_MANIFEST]);
    json_put_unsigned(result, "leftovers", sweep->collected[GARBAGE_LEFTOVER]);
    json_put_unsigned(result, "trimmed", sweep->trimmed);
    json_put_raw(result, "passed_over", passed_over);
}

static bool run(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    PlannerOptions wanted = {call->options[OLDER_THAN].number};
    Sweep sweep = {0};
    Planner *planner = NULL;
    Buffer passed_over = {0};
    JsonWriter shards = {&passed_over};
    json_begin_array(&shards, NULL);
    bool ok = snapshot_open(call->store, NULL, TABLE_WRITE, &sweep.snapshot, error) &&
              snapshot_check_mem_wal(sweep.snapshot, error) &&
              (!sweep.snapshot->mem_wal || (planner_open(sweep.snapshot, wanted, &planner, error) &&
                                            sweep_shards(planner, &sweep, &shards, error)));
    json_end_array(&shards);
    ok = ok && buffer_check(&passed_over, error);
    if (ok)
        put_totals(&sweep, buffer_bytes(&passed_over), result);
    buffer_free(&passed_over);
    planner_close(planner);
    snapshot_release(sweep.snapshot);
    return ok;
}

const Maintenance lance_vacuum = {
    .name = "lance_vacuum",
    .power = POWER_DELETE,
    MAINTENANCE_OPTIONS(options),
    .takes_directory = true,
    .run = run,
};
