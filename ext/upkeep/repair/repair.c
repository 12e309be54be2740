// Shows a plan, or carries it out and examines the table again.
#include "upkeep/repair/plan.h"

#include "table/commit/commit.h"

enum {
    MOST_ROUNDS = 4
};

void repair_report_free(RepairReport *report) {
    VECTOR_FREE(&report->steps);
    arena_free(&report->memory);
}

static bool report_steps(RepairReport *report, const RepairPlan *plan, bool with_obstacle,
                         Error *error) {
    for (size_t i = 0; i < plan->steps.count; i++) {
        RepairStep step = plan->steps.items[i];
        if ((step.obstacle != NULL) != with_obstacle)
            continue;
        step.reason = arena_copy(&report->memory, bytes_of_text(step.reason));
        if (with_obstacle)
            step.obstacle = arena_copy(&report->memory, bytes_of_text(step.obstacle));
        if (!step.reason || (with_obstacle && !step.obstacle) ||
            !VECTOR_APPEND(&report->steps, step))
            return fail_no_memory(error);
    }
    return true;
}

typedef struct {
    size_t steps, losses, obstacles;
} Tally;

static Tally tally(const RepairPlan *plan) {
    Tally tally = {0};
    for (size_t i = 0; i < plan->steps.count; i++) {
        const RepairStep *step = &plan->steps.items[i];
        tally.steps += !step->obstacle;
        tally.losses += !step->obstacle && step->gives_up;
        tally.obstacles += step->obstacle != NULL;
    }
    return tally;
}

// ---- Advice

bool repair_foresee(Store *store, bool suspects_history, RepairReport *report, Error *error) {
    RepairPlan plan = {0};
    bool ok = plan_make(&plan, store, DEPTH_GLANCE, error);
    if (ok && (suspects_history || plan.steps.count || plan_has_findings(&plan)))
        ok = plan_make(&plan, store, plan.decodes ? DEPTH_ROWS : DEPTH_FILES, error) &&
             (plan.decodes || !tally(&plan).losses || plan_make(&plan, store, DEPTH_ROWS, error)) &&
             report_steps(report, &plan, false, error) && report_steps(report, &plan, true, error);
    // The repair itself decodes every row, and may then find something to give up.
    for (size_t i = 0; !plan.decodes && i < report->steps.count; i++)
        report->steps.items[i].lost_rows.unknown = true;
    plan_free(&plan);
    return ok;
}

// ---- Action

static bool refuse_loss(const RepairPlan *plan, bool has_begun, Error *error) {
    Buffer text = {0};
    size_t shown = 0, losses = tally(plan).losses;
    Count rows = {0};
    for (size_t i = 0; i < plan->steps.count; i++) {
        const RepairStep *step = &plan->steps.items[i];
        if (step->obstacle || !step->gives_up)
            continue;
        count_add(&rows, step->lost_rows);
        if (shown++ < 2)
            buffer_printf(&text, " %s.", step->reason);
    }
    if (losses > 2)
        buffer_printf(&text, " lance_advice shows all %zu such steps, which give up %s%s.", losses,
                      rows.unknown ? "at least " : "", phrase_count(rows.value, "row").text);
    const char *reasons = buffer_text(&text);
    if (!reasons)
        fail_no_memory(error);
    else if (has_begun)
        fail(error,
             "%s: the planned steps are done, and more damage has come to light.%s To go on, call "
             "lance_repair again with accept_loss=true",
             plan->store->uri, reasons);
    else
        fail(
            error,
            "%s: nothing was changed, since the repair has a price.%s To pay it, call lance_repair "
            "with accept_loss=true",
            plan->store->uri, reasons);
    buffer_free(&text);
    return false;
}

static bool check_nothing_is_left(const RepairPlan *plan, size_t taken, Error *error) {
    for (size_t i = 0; i < plan->steps.count; i++) {
        const RepairStep *step = &plan->steps.items[i];
        if (!step->is_elsewhere)
            return fail(error, "%s: %s. %s, but %s", plan->store->uri,
                        taken ? "some damage is mended, and some has no repair"
                              : "the damage has no repair",
                        step->reason, step->obstacle);
    }
    return true;
}

static bool carry_out(Repair *repair, Error *error) {
    repair->version = snapshot_version(repair->plan->head);
    bool has_pins = plan_has_pins(repair->plan);
    if (commit_check_catalog(repair->store, repair->options.no_catalog, error) &&
        backup_keep_out(repair, error) && repair_pin(repair, &has_pins, error) &&
        manifests_repair(repair, error) && backup_undo(repair, error) &&
        fragments_repair(repair, error) && (!has_pins || repair_unpin(repair, error)) &&
        indexes_repair(repair, error) && shards_repair(repair, error))
        return true;
    // The other writer may have mended the table, so the plan is never tried again unasked.
    return (error->kind == ERROR_CONFLICT || error->kind == ERROR_TAKEN) &&
           fail(error, "%s: another writer came between the plan and its steps; repair it again",
                repair->store->uri);
}

// Only the first round was announced, so only that one may give anything up.
static bool run_rounds(Repair *repair, Error *error) {
    RepairPlan *plan = repair->plan;
    RepairReport *report = repair->report;
    Depth depth = DEPTH_ROWS;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        store_progress(repair->store, "%s", round ? "examining again" : "examining");
        if (!plan_make(plan, repair->store, depth, error))
            return false;
        Tally found = tally(plan);
        if (!found.steps && !round && plan_has_pins(plan)) {
            if (!repair_unpin(repair, error))
                return false;
            continue;
        }
        if (!found.steps) {
            report->version = plan->head ? snapshot_version(plan->head) : 0;
            return check_nothing_is_left(plan, report->steps.count, error) &&
                   report_steps(report, plan, true, error);
        }
        if (found.losses && (round || !repair->options.accept_loss))
            return refuse_loss(plan, round, error);
        if (!carry_out(repair, error) || !report_steps(report, plan, false, error))
            return false;
        depth = found.obstacles ? DEPTH_ROWS : DEPTH_FILES;
    }
    return fail(error, "%s: the damage is still there after %d repairs: %s", repair->store->uri,
                MOST_ROUNDS, plan->steps.items->reason);
}

bool repair_run(Store *store, RepairOptions options, RepairReport *report, Error *error) {
    RepairPlan plan = {0};
    bool ok = run_rounds(&(Repair){&plan, store, options, report}, error);
    plan_free(&plan);
    return ok;
}
