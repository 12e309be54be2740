// Scans the merged view, or the base table at a version, without a declared table.
#include "sqlite/rows/lance/rows_function.h"

#include "sqlite/powers.h"
#include "sqlite/rows/views.h"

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

// It has a cache of its own, since one query may go through any number of tables.
typedef struct {
    const Scan *scan;
    ViewCache *cache;
    View view;
    MergeCursor at;
    bool reads_values; // of the merge
    bool started;
    Buffer json;
} State;

static bool start(void *context, const Scan *scan, Error *error) {
    State *state = context;
    state->scan = scan;
    const Writer *writer = registry_find_writer(scan->context, scan->store);
    return view_open(&state->view, scan->store, scan->argument,
                     scan->argument ? VIEW_BASE : VIEW_MERGED, NULL, &state->cache, error) &&
           (!writer || views_follow_transaction(&state->view, writer, error));
}

static bool start_merge(State *state, Error *error) {
    bool reads_values = scan_uses(state->scan, ROW);
    if (!state->at.merge || reads_values != state->reads_values) {
        merge_free(state->at.merge);
        state->reads_values = reads_values;
        state->at.merge = merge_create_uniform(&state->view, reads_values, error);
    }
    state->started = true;
    return state->at.merge && merge_cursor_start(&state->at, (MergeRequest){0}, error);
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
    merge_free(state->at.merge);
    view_close(&state->view);
    view_cache_release(state->cache);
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
    .state_size = sizeof(State),
    .start = start,
    .next = next,
    .column = column,
    .rewind = restart,
    .stop = stop,
};
