// lance_config: the settings of the table and of its MemWAL.
#include "sqlite/tables/base/common.h"

#include "memwal/layout.h"
#include "util/message.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    SCOPE,
    KEY,
    VALUE
};

static const ScanColumn columns[] = {
    [SCOPE] = {"scope", "TEXT"},
    [KEY] = {"key", "TEXT"},
    [VALUE] = {"value", "TEXT"},
};

typedef struct {
    const char *scope;
    const char *key;
    Bytes value;
} Setting;

typedef struct {
    Manifest manifest;
    VECTOR(Setting) settings;
    bool out_of_memory;
    Cell draft;
    size_t rows_seen;
} State;

static void add(State *state, const char *scope, const char *key, Bytes value) {
    state->out_of_memory |=
        !key || !VECTOR_APPEND(&state->settings, ((Setting){scope, key, value}));
}

// Adds the JSON that was written into the draft.
static void add_draft(State *state, const char *scope, const char *key) {
    const Buffer *draft = &state->draft.text;
    const char *copy =
        draft->failed ? NULL : arena_copy(&state->manifest.memory, buffer_bytes(draft));
    add(state, scope, copy ? key : NULL, (Bytes){(const uint8_t *)copy, draft->size});
}

static int compare_entries(const void *left, const void *right) {
    return strcmp((*(Pb__Entry *const *)left)->key, (*(Pb__Entry *const *)right)->key);
}

static void add_map(State *state, const char *scope, Pb__Entry **entries, size_t count) {
    if (count > 1)
        qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++)
        add(state, scope, entries[i]->key, message_bytes(entries[i]->value));
}

static const char *key_of_number(State *state, uint32_t number) {
    return arena_printf(&state->manifest.memory, "%" PRIu32, number);
}

static void add_spec(State *state, const Pb__ShardingSpec *spec) {
    JsonWriter json = cell_begin_json(&state->draft);
    json_begin_array(&json, NULL);
    for (size_t i = 0; i < spec->n_fields; i++) {
        const Pb__ShardingField *field = spec->fields[i];
        json_begin_object(&json, NULL);
        json_put_text(&json, "field_id", field->field_id);
        put_field_ids(&json, "source_ids", field->source_ids, field->n_source_ids);
        json_put_text(&json, "transform", field->transform);
        json_put_text(&json, "expression", field->expression);
        json_put_text(&json, "result_type", field->result_type);
        put_entries(&json, "parameters", field->parameters, field->n_parameters);
        json_end_object(&json);
    }
    json_end_array(&json);
    add_draft(state, "sharding", key_of_number(state, spec->spec_id));
}

static void add_generations(State *state, const char *scope, const char *key,
                            Pb__ShardGeneration *const *marks, size_t count) {
    JsonWriter json = cell_begin_json(&state->draft);
    json_begin_object(&json, NULL);
    for (size_t i = 0; i < count; i++) {
        ShardId shard;
        if (shard_id_from_message(marks[i]->shard_id, &shard))
            json_put_unsigned(&json, shard_id_format(shard).text, marks[i]->generation);
    }
    json_end_object(&json);
    add_draft(state, scope, key);
}

static void add_mem_wal(State *state, const Pb__MemWalDetails *details) {
    JsonWriter json = cell_begin_json(&state->draft);
    json_begin_array(&json, NULL);
    for (size_t i = 0; i < details->n_maintained_indexes; i++)
        json_put_text(&json, NULL, details->maintained_indexes[i]);
    json_end_array(&json);
    add_draft(state, "mem_wal", "maintained_indexes");
    if (details->has_maintain_all_indexes)
        add(state, "mem_wal", "maintain_all_indexes",
            bytes_of_text(details->maintain_all_indexes ? "1" : "0"));
    json = cell_begin_json(&state->draft);
    json_put_unsigned(&json, NULL, details->num_shards);
    add_draft(state, "mem_wal", "num_shards");
    add_generations(state, "mem_wal", "compacted", details->compacted, details->n_compacted);
    if (details->dir_id[0])
        add(state, "mem_wal", "dir_id", bytes_of_text(details->dir_id));
    for (size_t i = 0; i < details->n_sharding_specs; i++)
        add_spec(state, details->sharding_specs[i]);
    add_map(state, "writer_defaults", details->writer_config_defaults,
            details->n_writer_config_defaults);
    for (size_t i = 0; i < details->n_index_catchup; i++) {
        const Pb__IndexCatchup *index = details->index_catchup[i];
        add_generations(state, "index_catchup", index->index_name, index->caught_up,
                        index->n_caught_up);
    }
}

static bool start(void *context, const Scan *scan, Error *error) {
    State *state = context;
    Manifest *manifest = &state->manifest;
    const Pb__Index *index;
    const Pb__MemWalDetails *details = NULL;
    if (!table_open(scan->store, scan->argument, TABLE_READ, manifest, error) ||
        !manifest_find_index(manifest, MEM_WAL_INDEX_NAME, &index, error) ||
        (index && !index_is_legacy_mem_wal(index) && !manifest_mem_wal(manifest, &details, error)))
        return false;
    const Pb__Manifest *message = manifest->message;
    add_map(state, "config", message->config, message->n_config);
    add_map(state, "table_metadata", message->table_metadata, message->n_table_metadata);
    add_map(state, "schema_metadata", message->schema_metadata, message->n_schema_metadata);
    for (size_t i = 0; i < message->n_base_paths; i++)
        add(state, "base_path", key_of_number(state, message->base_paths[i]->id),
            bytes_of_text(message->base_paths[i]->path));
    if (details)
        add_mem_wal(state, details);
    return !state->out_of_memory || fail_no_memory(error);
}

static bool next(void *context, bool *found, Error *error) {
    (void)error;
    State *state = context;
    *found = state->rows_seen++ < state->settings.count;
    return true;
}

static bool column(void *context, int index, Cell *cell, Error *error) {
    (void)error;
    const State *state = context;
    const Setting *setting = &state->settings.items[state->rows_seen - 1];
    if (index == VALUE)
        return cell_bytes(cell, setting->value);
    return cell_text(cell, index == SCOPE ? setting->scope : setting->key);
}

static void restart(void *context) {
    ((State *)context)->rows_seen = 0;
}

static void stop(void *context) {
    State *state = context;
    VECTOR_FREE(&state->settings);
    buffer_free(&state->draft.text);
    manifest_close(&state->manifest);
}

const ScanTable lance_config = {
    .name = "lance_config",
    SCAN_COLUMNS(columns),
    AT_ARGUMENT,
    .state_size = sizeof(State),
    .start = start,
    .next = next,
    .column = column,
    .rewind = restart,
    .stop = stop,
};
