// lance_maintain: the result of each step, under its name.
#include "sqlite/functions/maintenance.h"

enum {
    OLDER_THAN,
    MAX_BYTES,
    CATALOG
};

static const Option options[] = {
    [OLDER_THAN] = {"older_than", OPTION_AGE, CLEANUP_DEFAULT_AGE},
    [MAX_BYTES] = {"max_bytes", OPTION_SIZE, "256MiB"},
    [CATALOG] = {"catalog"},
};

static void put_step(JsonWriter *result, const Upkeep *upkeep, Action action) {
    json_begin_object(result, action_name(action));
    switch (action) {
    case ACTION_FLUSH:
        json_put_unsigned(result, "sstables", upkeep->flushed_sstables);
        break;
    case ACTION_COMPACT:
        put_compact(result, &upkeep->compacted);
        break;
    case ACTION_OPTIMIZE:
        put_optimize(result, &upkeep->optimized);
        break;
    case ACTION_INDEX:
        put_index(result, &upkeep->indexed);
        break;
    case ACTION_VACUUM:
        put_vacuum(result, &upkeep->vacuumed);
        break;
    default:
        put_cleanup(result, &upkeep->cleanup, upkeep->cleaned);
    }
    json_end_object(result);
}

static void put_passed_over(JsonWriter *result, const Upkeep *upkeep) {
    json_begin_array(result, "passed_over");
    for (size_t i = 0; i < upkeep->advice.count; i++) {
        const Advice *advice = &upkeep->advice.items[i];
        if (advice->is_ours)
            continue;
        json_begin_object(result, NULL);
        json_put_text(result, "action", action_name(advice->action));
        json_put_text(result, "reason", advice->reason);
        json_end_object(result);
    }
    json_end_array(result);
}

static bool run(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    Upkeep upkeep = {call->store,
                     {call->options[OLDER_THAN].number, call->options[MAX_BYTES].number,
                      .show_values = power_is_granted(POWER_ROWS), .clones = call->clones}};
    bool ok = parse_catalog(&call->options[CATALOG], &upkeep.options.no_catalog, error) &&
              upkeep_maintain(&upkeep, error);
    for (Action action = ACTION_FLUSH; ok && action < ACTION_COUNT; action++)
        put_step(result, &upkeep, action);
    put_passed_over(result, &upkeep);
    upkeep_free(&upkeep);
    return ok;
}

const Maintenance lance_maintain = {
    .name = "lance_maintain",
    .power = POWER_COMMIT,
    .also_deletes = true,
    MAINTENANCE_OPTIONS(options),
    .takes_directory = true,
    .any_table = true,
    .run = run,
};
