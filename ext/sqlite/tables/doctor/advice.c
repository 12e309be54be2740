// lance_advice: the dry run of all upkeep, with the SQL for each step.
#include "sqlite/api.h"
#include "sqlite/options.h"
#include "sqlite/tables/doctor/tables.h"
#include "upkeep/maintain/maintain.h"

enum {
    ACTION,
    REASON,
    FREED_BYTES,
    WAITING_BYTES,
    LOST_ROWS,
    STATEMENT
};

static const ScanColumn columns[] = {
    [ACTION] = {"action", "TEXT"},
    [REASON] = {"reason", "TEXT"},
    [FREED_BYTES] = {"freed_bytes", "INTEGER"},
    [WAITING_BYTES] = {"waiting_bytes", "INTEGER"},
    [LOST_ROWS] = {"lost_rows", "INTEGER"},
    [STATEMENT] = {"statement", "TEXT"},
};

static const Option older_than = {"older_than", OPTION_AGE, CLEANUP_DEFAULT_AGE};

typedef struct {
    Upkeep upkeep;
    OptionValue age;
    size_t rows_seen;
} State;

static bool check_age(const char *argument, Error *error) {
    return option_read(&older_than, argument, &(OptionValue){0}, error);
}

static bool start(void *opaque, const Scan *scan, Error *error) {
    State *state = opaque;
    if (!option_read(&older_than, scan->argument, &state->age, error))
        return false;
    state->upkeep = (Upkeep){scan->store, {state->age.number, 256 * MIB}};
    return upkeep_advise(&state->upkeep, error);
}

static bool next(void *opaque, bool *found, Error *error) {
    State *state = opaque;
    (void)error;
    *found = state->rows_seen++ < state->upkeep.advice.count;
    return true;
}

// It never says catalog=none, since only the user can vouch for that.
static char *format_statement(const State *state, const Advice *advice) {
    const char *uri = state->upkeep.store->uri, *name = action_name(advice->action);
    switch (advice->action) {
    case ACTION_REPAIR:
        return sqlite3_mprintf("SELECT lance_repair(%Q%s)", uri,
                               advice->gives_up ? ", 'accept_loss=true'" : "");
    case ACTION_FLUSH: // lance_flush would need a virtual table
        return sqlite3_mprintf("SELECT lance_maintain(%Q, 'older_than=%q')", uri, state->age.text);
    case ACTION_INDEX:
        return sqlite3_mprintf("SELECT lance_create_index(%Q, %Q, 'name=%q')", uri, advice->column,
                               advice->index);
    case ACTION_VACUUM:
    case ACTION_CLEANUP:
        return sqlite3_mprintf("SELECT lance_%s(%Q, 'older_than=%q')", name, uri, state->age.text);
    default:
        return sqlite3_mprintf("SELECT lance_%s(%Q)", name, uri);
    }
}

static bool statement_cell(const State *state, const Advice *advice, Cell *cell, Error *error) {
    char *sql = format_statement(state, advice);
    bool ok = sql ? cell_text(cell, sql) : fail_no_memory(error);
    sqlite3_free(sql);
    return ok;
}

static bool figure_cell(Cell *cell, Figure figure) {
    return cell_optional(cell, figure.applies, figure.value);
}

static bool column(void *opaque, int index, Cell *cell, Error *error) {
    const State *state = opaque;
    const Advice *advice = &state->upkeep.advice.items[state->rows_seen - 1];
    switch (index) {
    case ACTION:
        return cell_text(cell, action_name(advice->action));
    case REASON:
        return cell_text(cell, advice->reason);
    case FREED_BYTES:
        return figure_cell(cell, advice->freed_bytes);
    case WAITING_BYTES:
        return figure_cell(cell, advice->waiting_bytes);
    case LOST_ROWS:
        return figure_cell(cell, advice->lost_rows);
    default:
        return !advice->is_ours || statement_cell(state, advice, cell, error);
    }
}

static void stop(void *opaque) {
    State *state = opaque;
    upkeep_free(&state->upkeep);
}

const ScanTable advice_table = {
    .name = "lance_advice",
    SCAN_COLUMNS(columns),
    .argument = "older_than",
    .check_argument = check_age,
    .state_size = sizeof(State),
    .start = start,
    .next = next,
    .column = column,
    .stop = stop,
};
