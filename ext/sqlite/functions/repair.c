// The options and the result of lance_repair.
#include "sqlite/functions/maintenance.h"

#include "upkeep/repair/repair.h"

enum {
    ACCEPT_LOSS,
    CATALOG
};

static const Option options[] = {
    [ACCEPT_LOSS] = {"accept_loss", OPTION_BOOLEAN},
    [CATALOG] = {"catalog"},
};

static void put_lost_rows(JsonWriter *result, Count rows) {
    if (rows.unknown)
        json_put_null(result, "lost_rows");
    else
        json_put_unsigned(result, "lost_rows", rows.value);
}

// Gives the rows that the steps have given up.
static Count put_steps(JsonWriter *result, const RepairReport *report, bool remaining) {
    Count lost = {0};
    json_begin_array(result, remaining ? "remaining" : "steps");
    for (size_t i = 0; i < report->steps.count; i++) {
        const RepairStep *step = &report->steps.items[i];
        if ((step->obstacle != NULL) != remaining)
            continue;
        json_begin_object(result, NULL);
        json_put_text(result, "code", code_name(step->code));
        json_put_text(result, "reason", step->reason);
        if (!remaining)
            put_lost_rows(result, step->lost_rows);
        json_end_object(result);
        count_add(&lost, step->lost_rows);
    }
    json_end_array(result);
    return lost;
}

static bool run(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    RepairOptions wanted = {call->options[ACCEPT_LOSS].number};
    RepairReport report = {0};
    bool ok = parse_catalog(&call->options[CATALOG], &wanted.no_catalog, error) &&
              repair_run(call->store, wanted, &report, error);
    json_put_unsigned(result, "version", report.version);
    put_lost_rows(result, put_steps(result, &report, false));
    json_put_text(result, "set_aside", report.folder);
    put_steps(result, &report, true);
    repair_report_free(&report);
    return ok;
}

const Maintenance lance_repair = {
    .name = "lance_repair",
    .power = POWER_COMMIT,
    MAINTENANCE_OPTIONS(options),
    .beside_backup = true,
    .run = run,
};
