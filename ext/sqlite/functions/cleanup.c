// lance_cleanup: plans and runs a cleanup, and reports what went and what stays.
#include "sqlite/functions/maintenance.h"

enum {
    OLDER_THAN,
    KEEP,
    CATALOG
};

static const Option options[] = {
    [OLDER_THAN] = {"older_than", OPTION_AGE, CLEANUP_DEFAULT_AGE},
    [KEEP] = {"keep", OPTION_COUNT},
    [CATALOG] = {"catalog"},
};

void put_cleanup(JsonWriter *result, const CleanupPlan *plan, CleanupTotals done) {
    json_put_unsigned(result, "versions", done.versions);
    json_put_unsigned(result, "files", done.files);
    json_put_unsigned(result, "bytes", done.bytes);
    json_begin_object(result, "kept");
    for (KeptBecause reason = 0; reason < KEPT_COUNT; reason++)
        if (plan->kept[reason])
            json_put_unsigned(result, kept_name(reason), plan->kept[reason]);
    json_end_object(result);
    if (plan->passed_over)
        json_put_text(result, "passed_over", plan->passed_over);
}

static bool run(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    CleanupOptions wanted = {call->options[OLDER_THAN].number, call->options[KEEP].number,
                             call->clones};
    CleanupPlan plan = {0};
    CleanupTotals done;
    bool ok = parse_catalog(&call->options[CATALOG], &wanted.no_catalog, error) &&
              cleanup_plan(call->store, wanted, &plan, error) && cleanup_run(&plan, &done, error);
    if (ok)
        put_cleanup(result, &plan, done);
    cleanup_plan_free(&plan);
    return ok;
}

const Maintenance lance_cleanup = {
    .name = "lance_cleanup",
    .power = POWER_DELETE,
    MAINTENANCE_OPTIONS(options),
    .takes_directory = true,
    .any_table = true,
    .run = run,
};
