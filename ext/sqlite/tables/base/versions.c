// lance_versions: the history of one branch. A manifest is opened when one of its cells is read,
// and what is wrong with it, or with the tags or the names, goes into the `error` column.
// A version that a cleanup removes during the scan has NULL cells and no error.
#include "sqlite/tables/base/common.h"

#include "table/describe/details.h"
#include "table/refs.h"

enum {
    VERSION,
    TIMESTAMP,
    OPERATION,
    TAGS,
    WRITER_VERSION,
    DATA_FORMAT,
    READER_FLAGS,
    WRITER_FLAGS,
    FRAGMENTS,
    ROW_COUNT,
    DELETED_ROWS,
    DATA_BYTES,
    MANIFEST_BYTES,
    ERROR_TEXT,
    WRITER_LIBRARY,
    DETAILS
};

static const ScanColumn columns[] = {
    [VERSION] = {"version", "INTEGER"},
    [TIMESTAMP] = {"timestamp", "TEXT"},
    [OPERATION] = {"operation", "TEXT"},
    [TAGS] = {"tags", "TEXT"},
    [WRITER_VERSION] = {"writer_version", "TEXT"},
    [DATA_FORMAT] = {"data_format", "TEXT"},
    [READER_FLAGS] = {"reader_flags", "INTEGER"},
    [WRITER_FLAGS] = {"writer_flags", "INTEGER"},
    [FRAGMENTS] = {"fragments", "INTEGER"},
    [ROW_COUNT] = {"row_count", "INTEGER"},
    [DELETED_ROWS] = {"deleted_rows", "INTEGER"},
    [DATA_BYTES] = {"data_bytes", "INTEGER"},
    [MANIFEST_BYTES] = {"manifest_bytes", "INTEGER"},
    [ERROR_TEXT] = {"error", "TEXT"},
    [WRITER_LIBRARY] = {"writer_library", "TEXT"},
    [DETAILS] = {"details", "TEXT"},
};

// The outcome of a step that is done at most once for a row.
typedef enum {
    NOT_TRIED,
    SUCCEEDED,
    FAILED
} Outcome;

typedef struct {
    const Scan *scan;
    History history;
    RefList tags; // by version
    Outcome listing_tags;
    Error tag_problem; // of the listing, or of the first damaged tag
    size_t rows_seen;
    VersionReader reader;

    size_t item; // of the reader
    Version version;
    Manifest manifest;
    FragmentTotals totals;
    Outcome opening, totalling;
    Error problem; // of the step that failed
} State;

static bool start(void *context, const Scan *scan, Error *error) {
    State *state = context;
    History *history = &state->history;
    if (!table_history(scan->store, scan->argument, history, error))
        return false;
    state->scan = scan;
    state->reader = (VersionReader){scan->store, history_branch(history), &history->versions};
    return true;
}

static bool next(void *context, bool *found, Error *error) {
    (void)error;
    State *state = context;
    const Scan *scan = state->scan;
    const VersionList *list = &state->history.versions;
    size_t row = state->rows_seen++;
    state->opening = state->totalling = NOT_TRIED;
    state->reader.descending = scan->descending && !scan->narrowed;
    state->item = scan->narrowed ? versions_up_to(list, (uint64_t)scan->key_integer) - 1 : row;
    if (state->item >= list->count)
        return true;
    state->version = version_reader_at(&state->reader, state->item);
    *found = !scan->narrowed || (row == 0 && state->version.number == (uint64_t)scan->key_integer);
    return true;
}

static bool is_open(State *state) {
    if (state->opening == NOT_TRIED)
        state->opening =
            version_reader_open(&state->reader, state->item, &state->manifest, &state->problem)
                ? SUCCEEDED
                : FAILED;
    return state->opening == SUCCEEDED;
}

static bool has_totals(State *state) {
    if (state->totalling == NOT_TRIED) {
        bool with_files = scan_uses(state->scan, DATA_BYTES) || scan_uses(state->scan, ERROR_TEXT);
        bool ok = (with_files ? fragments_total : fragments_total_rows)(
            &state->manifest, &state->totals, &state->problem);
        state->totalling = ok ? SUCCEEDED : FAILED;
    }
    return state->totalling == SUCCEEDED;
}

static bool operation(State *state, Cell *cell) {
    uint64_t number;
    if (!manifest_operation(&state->manifest, &number, &state->problem))
        return false;
    return number == 0 ||
           (operation_name(number) ? cell_text(cell, operation_name(number))
                                   : cell_printf(cell, "Unknown(%" PRIu64 ")", number));
}

static bool details(State *state, Cell *cell) {
    JsonWriter json = cell_begin_json(cell);
    bool ok =
        transaction_details(&state->manifest, state->scan->shows_values, &json, &state->problem);
    if (!ok || (!cell->text.size && !cell->text.failed))
        cell_null(cell);
    return ok;
}

static bool writer_version(const Pb__WriterVersion *writer, Cell *cell) {
    if (!writer || !writer->version[0])
        return true;
    const char *stage = writer->prerelease, *build = writer->build_metadata;
    return cell_printf(cell, "%s%s%s%s%s", writer->version, stage ? "-" : "", stage ? stage : "",
                       build ? "+" : "", build ? build : "");
}

static bool fragment_cell(State *state, int index, Cell *cell) {
    // Under that flag the manifest's own list is empty, whatever the table holds.
    if (state->manifest.message->reader_flags & FLAG_FRAGMENT_TREE)
        return true;
    if (index == FRAGMENTS)
        return cell_unsigned(cell, state->manifest.fragment_count);
    const FragmentTotals *totals = &state->totals;
    return has_totals(state) && cell_count(cell, index == ROW_COUNT      ? totals->live_rows
                                                 : index == DELETED_ROWS ? totals->deleted_rows
                                                                         : totals->data_bytes);
}

static bool is_sound(State *state) {
    Manifest *manifest = &state->manifest;
    Error *problem = &state->problem;
    Schema schema;
    uint64_t number;
    return flags_check_reader(manifest, problem) && manifest_check_version(manifest, problem) &&
           manifest_schema(manifest, &schema, problem) && has_totals(state) &&
           manifest_operation(manifest, &number, problem);
}

// False with `problem` set, which is how the error column gets its text.
static bool manifest_cell(State *state, int index, Cell *cell) {
    const Pb__Manifest *message = state->manifest.message;
    const Pb__Timestamp *time = message->timestamp;
    switch (index) {
    case TIMESTAMP:
        return !time || cell_instant(cell, (Instant){time->seconds, time->nanos});
    case OPERATION:
        return operation(state, cell);
    case DETAILS:
        return details(state, cell);
    case WRITER_VERSION:
        return writer_version(message->writer_version, cell);
    case WRITER_LIBRARY:
        return !message->writer_version || cell_text(cell, message->writer_version->library);
    case DATA_FORMAT:
        return !message->data_format || cell_text(cell, message->data_format->version);
    case READER_FLAGS:
        return cell_integer(cell, (int64_t)message->reader_flags);
    case WRITER_FLAGS:
        return cell_integer(cell, (int64_t)message->writer_flags);
    case MANIFEST_BYTES:
        return cell_unsigned(cell, state->manifest.file.info.size);
    case ERROR_TEXT:
        return is_sound(state);
    default:
        return fragment_cell(state, index, cell);
    }
}

static int compare_tags(const void *left, const void *right) {
    const Ref *a = left, *b = right;
    return a->version == b->version ? strcmp(a->name, b->name) : a->version < b->version ? -1 : 1;
}

// Keeps the readable tags of this branch.
static bool load_tags(State *state) {
    RefList *tags = &state->tags;
    Error error;
    if (!refs_list(state->scan->store, REF_TAG, tags, &error)) {
        state->tag_problem = error;
        return false;
    }
    size_t kept = 0;
    for (size_t i = 0; i < tags->count; i++) {
        const Ref *tag = &tags->items[i];
        if (tag->error && state->tag_problem.kind == ERROR_NONE)
            fail(&state->tag_problem, "%s", tag->error);
        if (!tag->error && strcmp(tag->branch ? tag->branch : "", state->history.branch_name) == 0)
            tags->items[kept++] = *tag;
    }
    tags->count = kept;
    VECTOR_SORT(tags, compare_tags);
    return true;
}

static bool has_tags(State *state) {
    if (state->listing_tags == NOT_TRIED)
        state->listing_tags = load_tags(state) ? SUCCEEDED : FAILED;
    return state->listing_tags == SUCCEEDED;
}

static bool tag_names(const RefList *tags, uint64_t version, Cell *cell) {
    size_t low = 0, high = tags->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (tags->items[middle].version < version)
            low = middle + 1;
        else
            high = middle;
    }
    JsonWriter json = cell_begin_json(cell);
    json_begin_array(&json, NULL);
    for (; low < tags->count && tags->items[low].version == version; low++)
        json_put_text(&json, NULL, tags->items[low].name);
    json_end_array(&json);
    return true;
}

// What is wrong with the table as a whole, or NULL. A damaged tag may be that of any version.
static const Error *shared_problem(State *state) {
    if (state->history.problem.kind != ERROR_NONE)
        return &state->history.problem;
    return has_tags(state) && state->tag_problem.kind == ERROR_NONE ? NULL : &state->tag_problem;
}

static bool column(void *context, int index, Cell *cell, Error *error) {
    State *state = context;
    if (index == VERSION)
        return cell_unsigned(cell, state->version.number);
    if (index == TAGS && has_tags(state))
        return tag_names(&state->tags, state->version.number, cell);
    const Error *problem = &state->problem;
    if (index == TAGS)
        problem = &state->tag_problem;
    else if (is_open(state) && manifest_cell(state, index, cell))
        problem = index == ERROR_TEXT ? shared_problem(state) : NULL;
    if (problem && error_ends_query(problem)) {
        *error = *problem;
        return false;
    }
    bool is_gone =
        problem == &state->problem && problem->kind == ERROR_ABSENT && !state->version.is_link;
    return !problem || is_gone || index != ERROR_TEXT || cell_text(cell, problem->message);
}

static void restart(void *context) {
    State *state = context;
    state->rows_seen = state->reader.in_a_row = 0;
}

static void stop(void *context) {
    State *state = context;
    version_reader_free(&state->reader);
    manifest_close(&state->manifest);
    refs_free(&state->tags);
    versions_free(&state->history.versions);
}

const ScanTable lance_versions = {
    .name = "lance_versions",
    SCAN_COLUMNS(columns),
    AT_ARGUMENT,
    .key = "version",
    .ordered = true,
    .quotes_values = true,
    .state_size = sizeof(State),
    .start = start,
    .next = next,
    .column = column,
    .rewind = restart,
    .stop = stop,
};
