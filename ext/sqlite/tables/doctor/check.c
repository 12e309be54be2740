// lance_check and lance_verify: one row for each problem found.
#include "sqlite/tables/doctor/tables.h"

#include "doctor/survey.h"
#include "doctor/verify/verify.h"

enum {
    SEVERITY,
    CODE,
    PATH,
    MESSAGE
};

static const ScanColumn columns[] = {
    [SEVERITY] = {"severity", "TEXT"},
    [CODE] = {"code", "TEXT"},
    [PATH] = {"path", "TEXT"},
    [MESSAGE] = {"message", "TEXT"},
};

typedef struct {
    const Problem *problem;
    Findings findings;
    size_t rows_given;
    Verification verification;
} State;

static bool start(void *opaque, const Scan *scan, Error *error) {
    State *state = opaque;
    return survey_run(scan->store, scan->open_error, &state->findings, error);
}

static bool next(void *opaque, bool *found, Error *error) {
    State *state = opaque;
    const Problems *problems = &state->findings.problems;
    (void)error;
    *found = state->rows_given < problems->count;
    if (*found)
        state->problem = &problems->items[state->rows_given++];
    return true;
}

static bool column(void *opaque, int index, Cell *cell, Error *error) {
    const Problem *problem = ((const State *)opaque)->problem;
    const char *values[] = {[SEVERITY] = code_is_error(problem->finding.code) ? "error" : "warning",
                            [CODE] = code_name(problem->finding.code),
                            [PATH] = problem->finding.path,
                            [MESSAGE] = problem->message};
    (void)error;
    return cell_text(cell, values[index]);
}

static void rewind_rows(void *opaque) {
    ((State *)opaque)->rows_given = 0;
}

static void stop(void *opaque) {
    findings_free(&((State *)opaque)->findings);
}

const ScanTable check_table = {
    .name = "lance_check",
    SCAN_COLUMNS(columns),
    .explains_open_error = true,
    .state_size = sizeof(State),
    .start = start,
    .next = next,
    .column = column,
    .rewind = rewind_rows,
    .stop = stop,
};

static bool start_verifying(void *opaque, const Scan *scan, Error *error) {
    return verification_start(&((State *)opaque)->verification, scan->store, scan->open_error,
                              scan->shows_values, error);
}

static bool next_verified(void *opaque, bool *found, Error *error) {
    State *state = opaque;
    if (!verification_next(&state->verification, &state->problem, error))
        return false;
    *found = state->problem != NULL;
    return true;
}

static void stop_verifying(void *opaque) {
    verification_free(&((State *)opaque)->verification);
}

const ScanTable verify_table = {
    .name = "lance_verify",
    SCAN_COLUMNS(columns),
    .explains_open_error = true,
    .quotes_values = true,
    .state_size = sizeof(State),
    .start = start_verifying,
    .next = next_verified,
    .column = column,
    .stop = stop_verifying,
};
