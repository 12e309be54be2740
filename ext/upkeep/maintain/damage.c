// The step that is only ever advised: the repair.
#include "upkeep/maintain/maintain.h"

#include "upkeep/repair/repair.h"

static bool advise_steps(Upkeep *upkeep, const RepairReport *report, bool gives_up, Error *error) {
    for (size_t i = 0; i < report->steps.count; i++) {
        const RepairStep *step = &report->steps.items[i];
        Advice advice = {
            ACTION_REPAIR, upkeep_text(upkeep, "%s", step->reason),
            .lost_rows = {!step->obstacle && !step->lost_rows.unknown, step->lost_rows.value},
            .gives_up = step->gives_up && !step->obstacle};
        if (advice.gives_up == gives_up && !upkeep_add(upkeep, advice, step->obstacle, error))
            return false;
    }
    return true;
}

// One call takes all the steps or none, so those that need consent come first.
static bool plan_repair(Upkeep *upkeep, Error *error) {
    RepairReport report = {0};
    bool suspects_history = !upkeep->latest || upkeep->cleanup.passed_over;
    bool ok = repair_foresee(upkeep->store, suspects_history, &report, error) &&
              advise_steps(upkeep, &report, true, error) &&
              advise_steps(upkeep, &report, false, error);
    repair_report_free(&report);
    return ok;
}

const UpkeepStep repair_step = {"repair", plan_repair};
