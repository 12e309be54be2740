// Scans the merged view, or the base table at a version, without a declared table.
#include "sqlite/rows/rows_function.h"

#include "sqlite/powers.h"
#include "sqlite/rows/bounds.h"

enum {
    ROW,
    SOURCE,
    SHARD_ID,
    GENERATION
};

static const ScanColumn columns[] = {
    [ROW] = {"row", "TEXT"},
    [SOURCE] = {"source", "TEXT"},
    [SHARD_ID] = {"shard_id", "TEXT"},
    [GENERATION] = {"generation", "INTEGER"},
};

typedef struct {
    const Scan *scan;
    Session *session; // the connection's, or with `at` its own
    Reading *reading;
    MergeCursor at;
    bool started;
    Buffer json;
} State;

static void pin_session(Registry *registry, Session *session) {
    if (session)
        session_open_cursor(session);
    if (registry->function_session)
        session_close_cursor(registry->function_session);
    registry->function_session = session;
    registry_tidy(registry);
}

static void count_cursor(void *context, bool opens) {
    Registry *registry = context;
    if (opens)
        registry->function_cursors++;
    else if (--registry->function_cursors == 0)
        pin_session(registry, NULL);
}

static bool start(void *context, const Scan *scan, Error *error) {
    State *state = context;
    Store *store;
    state->scan = scan;
    if (!store_open(scan->store->uri, scan->store->interrupt, &store, error))
        return false;
    state->session = scan->argument ? session_create(store, scan->argument)
                                    : registry_session(scan->context, store, false, error);
    if (!state->session)
        return fail_no_memory(error);
    session_open_cursor(state->session);
    if (!scan->argument)
        pin_session(scan->context, state->session);
    return true;
}

static void leave_reading(State *state) {
    if (state->reading)
        reading_give_back(state->reading, state->at.merge);
    state->at.merge = NULL;
    reading_hold(&state->reading, NULL);
}

static bool start_merge(State *state, Error *error) {
    const Scan *scan = state->scan;
    MergeShape shape = {scan->argument ? VIEW_BASE : VIEW_MERGED};
    bool guards = false;
    leave_reading(state);
    if (!scan->argument && !bounds_before_read(scan->context, NULL, &guards, error))
        return false;
    reading_hold(&state->reading, session_read(state->session, shape.kind, NULL, error));
    if (!state->reading)
        return false;
    size_t count = state->reading->view.base->snapshot->schema.field_count;
    bool *wanted = malloc(count + 1);
    if (!wanted)
        return fail_no_memory(error);
    shape.wanted = memset(wanted, scan_uses(scan, ROW), count);
    state->started = session_note_read(state->session, state->reading,
                                       (Comparison){LEARNT_ROWS, shape}, guards, error) &&
                     (state->at.merge = reading_take_merge(state->reading, shape, error));
    free(wanted);
    return state->started && merge_cursor_start(&state->at, (MergeRequest){0}, error);
}

static bool next(void *context, bool *found, Error *error) {
    State *state = context;
    bool ok = state->started ? merge_cursor_next(&state->at, error) : start_merge(state, error);
    *found = ok && !merge_cursor_at_end(&state->at);
    return ok;
}

// A row reads as a struct of its columns.
static bool row_cell(State *state, Cell *cell, Error *error) {
    const Batch *batch = state->at.rows.batch;
    Field field = {.name = "row",
                   .logical_type = "struct",
                   .type.kind = TYPE_STRUCT,
                   .children = batch->schema->fields,
                   .child_count = batch->schema->field_count};
    Column row = {.field = &field, .length = batch->row_count, .children = batch->columns};
    Value value;
    return value_read(&row, state->at.row, &state->json, &value, error) &&
           cell_bytes(cell, value.bytes);
}

static bool column(void *context, int index, Cell *cell, Error *error) {
    State *state = context;
    const Part *part = merge_part(state->at.merge);
    switch (index) {
    case ROW:
        return row_cell(state, cell, error);
    case SOURCE:
        return cell_text(cell, part_name(part));
    case SHARD_ID:
        return part->kind == PART_BASE || cell_text(cell, shard_id_format(part->shard).text);
    default:
        return cell_optional(cell, part->kind == PART_SSTABLE, part->generation);
    }
}

static void restart(void *context) {
    ((State *)context)->started = false;
}

static void stop(void *context) {
    State *state = context;
    leave_reading(state);
    if (state->session)
        session_close_cursor(state->session);
    if (state->scan->argument)
        session_free(state->session);
    buffer_free(&state->json);
}

// A refusal of the power comes before the uri is looked at, and on_error never skips it.
static bool check_allowed(Error *error) {
    return power_require(POWER_ROWS, "lance_rows", error);
}

const ScanTable lance_rows = {
    .name = "lance_rows",
    SCAN_COLUMNS(columns),
    .argument = "at",
    .check_argument = table_check_at,
    .check_allowed = check_allowed,
    .shows_rows = true,
    .count_cursor = count_cursor,
    .state_size = sizeof(State),
    .start = start,
    .next = next,
    .column = column,
    .rewind = restart,
    .stop = stop,
};
