// lance_schema: every field, depth first.
#include "sqlite/tables/base/common.h"

#include "table/describe/size.h"

#include <stdlib.h>

enum {
    FIELD_ID,
    PARENT_ID,
    NAME,
    PATH,
    LOGICAL_TYPE,
    NULLABLE,
    PRIMARY_KEY,
    METADATA,
    COLUMN_BYTES
};

static const ScanColumn columns[] = {
    [FIELD_ID] = {"field_id", "INTEGER"},
    [PARENT_ID] = {"parent_id", "INTEGER"},
    [NAME] = {"name", "TEXT"},
    [PATH] = {"path", "TEXT"},
    [LOGICAL_TYPE] = {"logical_type", "TEXT"},
    [NULLABLE] = {"nullable", "INTEGER"},
    [PRIMARY_KEY] = {"primary_key", "INTEGER"},
    [METADATA] = {"metadata", "TEXT"},
    [COLUMN_BYTES] = {"column_bytes", "INTEGER"},
};

typedef struct {
    int32_t field_id;
    size_t position;
} KeyMember;

typedef struct {
    Manifest manifest;
    Schema schema;
    KeyMember *key; // by field id
    Count *bytes;   // NULL until a cell needs them
    bool has_bytes;
    size_t rows_seen;
} State;

static int compare_members(const void *left, const void *right) {
    int32_t a = ((const KeyMember *)left)->field_id, b = ((const KeyMember *)right)->field_id;
    return (a > b) - (a < b);
}

static bool start(void *context, const Scan *scan, Error *error) {
    State *state = context;
    Schema *schema = &state->schema;
    if (!table_open(scan->store, scan->argument, TABLE_READ, &state->manifest, error) ||
        !manifest_schema(&state->manifest, schema, error))
        return false;
    state->key = ARENA_ARRAY(&state->manifest.memory, KeyMember, schema->key_count + 1);
    if (!state->key)
        return fail_no_memory(error);
    for (size_t i = 0; i < schema->key_count; i++)
        state->key[i] = (KeyMember){schema->key[i]->id, i + 1};
    qsort(state->key, schema->key_count, sizeof *state->key, compare_members);
    return true;
}

static bool next(void *context, bool *found, Error *error) {
    (void)error;
    State *state = context;
    *found = state->rows_seen++ < state->schema.message_count;
    return true;
}

static bool key_position(const State *state, const Pb__Field *field, Cell *cell) {
    const KeyMember *member = bsearch(&(KeyMember){field->id, 0}, state->key,
                                      state->schema.key_count, sizeof *member, compare_members);
    return !member || cell_unsigned(cell, member->position);
}

static bool metadata(const Pb__Field *field, Cell *cell) {
    JsonWriter json = cell_begin_json(cell);
    put_entries(&json, NULL, field->metadata, field->n_metadata);
    return true;
}

// NULL if a data file cannot be read, since `SELECT *` must show the schema of such a table too.
static bool bytes_cell(State *state, const Pb__Field *field, Cell *cell, Error *error) {
    const Schema *schema = &state->schema;
    if (!state->bytes) {
        state->bytes = ARENA_ARRAY(&state->manifest.memory, Count, schema->message_count + 1);
        if (!state->bytes)
            return fail_no_memory(error);
        state->has_bytes = field_bytes(&state->manifest, schema, state->bytes, error);
        if (!state->has_bytes && error_ends_query(error))
            return false;
    }
    return !state->has_bytes ||
           cell_count(cell, state->bytes[field_bytes_place(schema, field->id)]);
}

static bool column(void *context, int index, Cell *cell, Error *error) {
    State *state = context;
    const Pb__Field *field = state->schema.messages[state->rows_seen - 1];
    switch (index) {
    case FIELD_ID:
        return cell_integer(cell, field->id);
    case PARENT_ID:
        return field->parent_id < 0 || cell_integer(cell, field->parent_id);
    case NAME:
        return cell_text(cell, field->name);
    case PATH:
        cell_text(cell, "");
        append_field_path(&state->schema, field, &cell->text);
        return true;
    case LOGICAL_TYPE:
        return cell_text(cell, field->logical_type);
    case COLUMN_BYTES:
        return bytes_cell(state, field, cell, error);
    case NULLABLE:
        return cell_integer(cell, field->nullable != 0);
    case PRIMARY_KEY:
        return key_position(state, field, cell);
    default:
        return metadata(field, cell);
    }
}

static void restart(void *context) {
    ((State *)context)->rows_seen = 0;
}

static void stop(void *context) {
    manifest_close(&((State *)context)->manifest);
}

const ScanTable lance_schema = {
    .name = "lance_schema",
    SCAN_COLUMNS(columns),
    AT_ARGUMENT,
    .state_size = sizeof(State),
    .start = start,
    .next = next,
    .column = column,
    .rewind = restart,
    .stop = stop,
};
