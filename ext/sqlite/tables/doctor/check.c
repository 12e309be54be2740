// lance_check: one row for each problem found.
#include "sqlite/tables/doctor/tables.h"

#include "doctor/survey.h"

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
    Survey survey;
    size_t rows_given;
} State;

static bool start(void *opaque, const Scan *scan, Error *error) {
    State *state = opaque;
    return scan->store ? survey_run(scan->store, SURVEY_PROBLEMS, &state->survey, error)
                       : survey_of_failure(scan->open_error, &state->survey, error);
}

static bool next(void *opaque, bool *found, Error *error) {
    State *state = opaque;
    (void)error;
    *found = state->rows_given++ < state->survey.findings.problems.count;
    return true;
}

static bool column(void *opaque, int index, Cell *cell, Error *error) {
    const State *state = opaque;
    const Problem *problem = &state->survey.findings.problems.items[state->rows_given - 1];
    const char *values[] = {[SEVERITY] = code_is_error(problem->code) ? "error" : "warning",
                            [CODE] = code_name(problem->code),
                            [PATH] = problem->path,
                            [MESSAGE] = problem->message};
    (void)error;
    return cell_text(cell, values[index]);
}

static void rewind_rows(void *opaque) {
    ((State *)opaque)->rows_given = 0;
}

static void stop(void *opaque) {
    survey_free(&((State *)opaque)->survey);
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
