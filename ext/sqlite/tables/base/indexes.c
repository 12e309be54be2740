// lance_indexes: every index segment, by name.
#include "sqlite/tables/base/common.h"

#include "table/describe/coverage.h"
#include "table/describe/index_details.h"

#include <uuid/uuid.h>

enum {
    NAME,
    UUID,
    INDEX_TYPE,
    FIELDS,
    DATASET_VERSION,
    INDEXED_ROWS,
    UNINDEXED_ROWS,
    SIZE_BYTES,
    CREATED_AT,
    FIELD_IDS,
    SUBTYPE,
    METRIC,
    PARAMETERS
};

static const ScanColumn columns[] = {
    [NAME] = {"name", "TEXT"},
    [UUID] = {"uuid", "TEXT"},
    [INDEX_TYPE] = {"index_type", "TEXT"},
    [FIELDS] = {"fields", "TEXT"},
    [DATASET_VERSION] = {"dataset_version", "INTEGER"},
    [INDEXED_ROWS] = {"indexed_rows", "INTEGER"},
    [UNINDEXED_ROWS] = {"unindexed_rows", "INTEGER"},
    [SIZE_BYTES] = {"size_bytes", "INTEGER"},
    [CREATED_AT] = {"created_at", "TEXT"},
    [FIELD_IDS] = {"field_ids", "TEXT"},
    [SUBTYPE] = {"subtype", "TEXT"},
    [METRIC] = {"metric", "TEXT"},
    [PARAMETERS] = {"parameters", "TEXT"},
};

typedef struct {
    Manifest manifest;
    Schema schema;
    bool has_schema;
    const Pb__Index **segments;
    size_t count;
    size_t rows_seen;

    Coverage coverage;
    size_t measured_start, measured_end; // the segments of the index that was measured last
    Count *indexed;
    Count unindexed;

    const Pb__Index *described;
    IndexDescription description;
    Arena description_memory;
} State;

static bool start(void *context, const Scan *scan, Error *error) {
    State *state = context;
    if (!table_open(scan->store, scan->argument, TABLE_READ, &state->manifest, error) ||
        !coverage_sort_segments(&state->manifest, &state->segments, &state->count, error))
        return false;
    state->indexed = ARENA_ARRAY(&state->manifest.memory, Count, state->count + 1);
    return state->indexed || fail_no_memory(error);
}

static bool next(void *context, bool *found, Error *error) {
    (void)error;
    State *state = context;
    *found = state->rows_seen++ < state->count;
    return true;
}

static bool uuid(const Pb__Index *index, Cell *cell) {
    char text[37];
    if (!index->uuid || index->uuid->uuid.len != sizeof(uuid_t))
        return true;
    uuid_unparse_lower(index->uuid->uuid.data, text);
    return cell_text(cell, text);
}

// An old index may have no file to ask, and `SELECT *` must list it all the same.
static bool description_cell(State *state, const Pb__Index *index, int which, Cell *cell,
                             Error *error) {
    IndexDescription *description = &state->description;
    if (state->described != index) {
        state->described = NULL;
        arena_reset(&state->description_memory);
        if (!index_describe(&state->manifest, index, &state->description_memory, description,
                            error) &&
            error_ends_query(error))
            return false;
        state->described = index;
    }
    if (which != PARAMETERS)
        return cell_text(cell, which == SUBTYPE ? description->subtype : description->metric);
    if (description->parameters) {
        JsonWriter json = cell_begin_json(cell);
        index_parameters_write(description->parameters, &json);
    }
    return true;
}

// A field that has been dropped is null.
static bool field_paths(State *state, const Pb__Index *index, Cell *cell, Error *error) {
    if (!state->has_schema && !manifest_schema(&state->manifest, &state->schema, error))
        return false;
    state->has_schema = true;
    JsonWriter json = cell_begin_json(cell);
    Buffer path = {0};
    json_begin_array(&json, NULL);
    for (size_t i = 0; !path.failed && i < index->n_fields; i++) {
        const Field *field = schema_find_by_id(&state->schema, index->fields[i]);
        buffer_truncate(&path, 0);
        if (field)
            append_field_path(&state->schema, field->message, &path);
        json_put_text(&json, NULL, field ? buffer_text(&path) : NULL);
    }
    json_end_array(&json);
    bool ok = buffer_check(&path, error);
    buffer_free(&path);
    return ok;
}

static bool field_ids(const Pb__Index *index, Cell *cell) {
    JsonWriter json = cell_begin_json(cell);
    put_field_ids(&json, NULL, index->fields, index->n_fields);
    return true;
}

static bool measure(State *state, size_t row, Error *error) {
    if (row >= state->measured_start && row < state->measured_end)
        return true;
    const char *name = state->segments[row]->name;
    size_t first = row, end = row + coverage_segment_run(state->segments + row, state->count - row);
    while (first > 0 && strcmp(state->segments[first - 1]->name, name) == 0)
        first--;

    bool ok = coverage_measure(&state->coverage, &state->manifest, state->segments + first,
                               end - first, state->indexed + first, &state->unindexed, error);
    state->measured_start = first;
    state->measured_end = ok ? end : first;
    return ok;
}

static bool is_system_index(const Pb__Index *index) {
    return strcmp(index->name, MEM_WAL_INDEX_NAME) == 0 ||
           strcmp(index->name, FRAGMENT_REUSE_INDEX_NAME) == 0;
}

static bool size_bytes(const Pb__Index *index, Cell *cell) {
    Count sum = {.unknown = index->n_files == 0};
    for (size_t i = 0; i < index->n_files; i++)
        count_add(&sum, (Count){index->files[i]->size_bytes, false});
    return cell_count(cell, sum);
}

static bool created_at(const Pb__Index *index, Cell *cell) {
    uint64_t millis = index->created_at_millis;
    return !index->has_created_at_millis ||
           cell_instant(cell, (Instant){(int64_t)(millis / 1000),
                                        (int32_t)(millis % 1000) * (NANOS_PER_SECOND / 1000)});
}

static bool column(void *context, int which, Cell *cell, Error *error) {
    State *state = context;
    size_t row = state->rows_seen - 1;
    const Pb__Index *index = state->segments[row];
    switch (which) {
    case NAME:
        return cell_text(cell, index->name);
    case UUID:
        return uuid(index, cell);
    case INDEX_TYPE:
        return !index_kind(index->details).size || cell_bytes(cell, index_kind(index->details));
    case SUBTYPE:
    case METRIC:
    case PARAMETERS:
        return description_cell(state, index, which, cell, error);
    case FIELDS:
        return field_paths(state, index, cell, error);
    case DATASET_VERSION:
        return cell_optional(cell, index->has_dataset_version, index->dataset_version);
    case INDEXED_ROWS:
    case UNINDEXED_ROWS:
        return is_system_index(index) ||
               (measure(state, row, error) &&
                cell_count(cell, which == INDEXED_ROWS ? state->indexed[row] : state->unindexed));
    case SIZE_BYTES:
        return size_bytes(index, cell);
    case CREATED_AT:
        return created_at(index, cell);
    default:
        return field_ids(index, cell);
    }
}

static void restart(void *context) {
    ((State *)context)->rows_seen = 0;
}

static void stop(void *context) {
    State *state = context;
    arena_free(&state->description_memory);
    coverage_free(&state->coverage);
    manifest_close(&state->manifest);
}

const ScanTable lance_indexes = {
    .name = "lance_indexes",
    SCAN_COLUMNS(columns),
    AT_ARGUMENT,
    .state_size = sizeof(State),
    .start = start,
    .next = next,
    .column = column,
    .rewind = restart,
    .stop = stop,
};
