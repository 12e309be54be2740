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
    SessionCursor rows; // in the connection's session, or with `at` in one of its own
    bool started;
    Buffer json;
} State;

static void unpin(Registry *registry) {
    session_cursor_close(&registry->function_pin);
    registry_tidy(registry);
}

static void count_cursor(void *context, bool opens) {
    Registry *registry = context;
    if (!opens && !registry->awaits_function_start)
        unpin(registry);
    registry->awaits_function_start = opens;
}

static bool start(void *context, const Scan *scan, Error *error) {
    State *state = context;
    Registry *registry = scan->context;
    Store *store;
    state->scan = scan;
    if (!store_open(scan->store->uri, scan->store->interrupt, &store, error))
        return false;
    Session *session = scan->argument ? session_create(store, scan->argument)
                                      : registry_session(registry, store, false, error);
    bool ok = session ? session_cursor_open(&state->rows, session, error) : fail_no_memory(error);
    if (!ok && scan->argument)
        session_free(session);
    registry->awaits_function_start = false;
    unpin(registry);
    return ok;
}

static bool start_merge(State *state, Error *error) {
    const Scan *scan = state->scan;
    MergeShape shape = {scan->argument ? VIEW_BASE : VIEW_MERGED};
    bool guards = false;
    if ((!scan->argument && !bounds_before_read(scan->context, NULL, &guards, error)) ||
        !session_cursor_enter(&state->rows, shape.kind, NULL, error))
        return false;
    size_t count = state->rows.reading->view.base->snapshot->schema.field_count;
    bool *wanted = malloc(count + 1);
    if (!wanted)
        return fail_no_memory(error);
    shape.wanted = memset(wanted, scan_uses(scan, ROW), count);
    state->started = session_cursor_prepare(&state->rows, shape, &(JoinSearch){0},
                                            (Comparison){LEARNT_ROWS, shape}, guards, error) &&
                     merge_cursor_start(&state->rows.at, (MergeRequest){0}, error);
    free(wanted);
    return state->started;
}

static bool next(void *context, bool *found, Error *error) {
    State *state = context;
    bool ok = state->started ? merge_cursor_step(&state->rows.at) ||
                                   session_cursor_find_row(&state->rows, error)
                             : start_merge(state, error);
    *found = ok && !merge_cursor_at_end(&state->rows.at);
    return ok;
}

// A row reads as a struct of its columns.
static bool row_cell(State *state, Cell *cell, Error *error) {
    const Batch *batch = state->rows.at.rows.batch;
    Field field = {.name = "row",
                   .logical_type = "struct",
                   .type.kind = TYPE_STRUCT,
                   .children = batch->schema->fields,
                   .child_count = batch->schema->field_count};
    Column row = {.field = &field, .length = batch->row_count, .children = batch->columns};
    Value value;
    return value_read(&row, state->rows.at.row, &state->json, &value, error) &&
           cell_bytes(cell, value.bytes);
}

static bool column(void *context, int index, Cell *cell, Error *error) {
    State *state = context;
    const Part *part = merge_part(state->rows.at.merge);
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
    Registry *registry = state->scan->context;
    Session *session = state->rows.session;
    Error unpinned;
    if (session && !state->scan->argument && registry->awaits_function_start) {
        session_cursor_close(&registry->function_pin);
        (void)!session_cursor_open(&registry->function_pin, session, &unpinned);
    }
    session_cursor_close(&state->rows);
    if (state->scan->argument)
        session_free(session);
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
