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
    Buffer settings; // fails when any allocation for it does
    Cell draft;
    size_t rows_seen;
} State;

static void add(State *state, const char *scope, const char *key, Bytes value) {
    state->settings.failed |= !key;
    buffer_append(&state->settings, &(Setting){scope, key, value}, sizeof(Setting));
}

static void add_copy(State *state, const char *scope, const char *key, Bytes value) {
    const char *copy = arena_copy(&state->manifest.memory, value);
    add(state, scope, copy ? key : NULL, (Bytes){(const uint8_t *)copy, value.size});
}

static void add_json(State *state, const char *scope, const char *key, json_t *value) {
    cell_json(&state->draft, value);
    add_copy(state, scope, state->draft.text.failed ? NULL : key, buffer_bytes(&state->draft.text));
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

static json_t *json_of_spec(const Pb__ShardingSpec *spec) {
    json_t *fields = json_array();
    for (size_t i = 0; i < spec->n_fields; i++) {
        const Pb__ShardingField *field = spec->fields[i];
        json_t *item = json_with_member(json_object(), "field_id", json_of_text(field->field_id));
        item = json_with_member(item, "source_ids",
                                json_of_ids(field->source_ids, field->n_source_ids));
        item = json_with_member(item, "transform", json_of_text(field->transform));
        item = json_with_member(item, "expression", json_of_text(field->expression));
        item = json_with_member(item, "result_type", json_of_text(field->result_type));
        item = json_with_member(item, "parameters",
                                json_of_map(field->parameters, field->n_parameters));
        fields = json_with_item(fields, item);
    }
    return fields;
}

static json_t *json_of_generations(Pb__ShardGeneration *const *marks, size_t count) {
    json_t *by_shard = json_object();
    for (size_t i = 0; i < count; i++) {
        ShardId shard;
        if (shard_id_from_message(marks[i]->shard_id, &shard))
            by_shard = json_with_member(by_shard, shard_id_format(shard).text,
                                        json_of_unsigned(marks[i]->generation));
    }
    return by_shard;
}

static void add_mem_wal(State *state, const Pb__MemWalDetails *details) {
    json_t *maintained = json_array();
    for (size_t i = 0; i < details->n_maintained_indexes; i++)
        maintained = json_with_item(maintained, json_of_text(details->maintained_indexes[i]));
    add_json(state, "mem_wal", "maintained_indexes", maintained);
    if (details->has_maintain_all_indexes)
        add(state, "mem_wal", "maintain_all_indexes",
            bytes_of_text(details->maintain_all_indexes ? "1" : "0"));
    add_json(state, "mem_wal", "num_shards", json_integer(details->num_shards));
    add_json(state, "mem_wal", "compacted",
             json_of_generations(details->compacted, details->n_compacted));
    if (details->dir_id[0])
        add(state, "mem_wal", "dir_id", bytes_of_text(details->dir_id));
    for (size_t i = 0; i < details->n_sharding_specs; i++) {
        const Pb__ShardingSpec *spec = details->sharding_specs[i];
        add_json(state, "sharding", key_of_number(state, spec->spec_id), json_of_spec(spec));
    }
    add_map(state, "writer_defaults", details->writer_config_defaults,
            details->n_writer_config_defaults);
    for (size_t i = 0; i < details->n_index_catchup; i++) {
        const Pb__IndexCatchup *index = details->index_catchup[i];
        add_json(state, "index_catchup", index->index_name,
                 json_of_generations(index->caught_up, index->n_caught_up));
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
    return buffer_check(&state->settings, error);
}

static bool next(void *context, bool *found, Error *error) {
    (void)error;
    State *state = context;
    *found = state->rows_seen++ < BUFFER_COUNT(&state->settings, Setting);
    return true;
}

static bool column(void *context, int index, Cell *cell, Error *error) {
    (void)error;
    const State *state = context;
    const Setting *setting = &BUFFER_ITEMS(&state->settings, Setting)[state->rows_seen - 1];
    if (index == VALUE)
        return cell_bytes(cell, setting->value);
    return cell_text(cell, index == SCOPE ? setting->scope : setting->key);
}

static void restart(void *context) {
    ((State *)context)->rows_seen = 0;
}

static void stop(void *context) {
    State *state = context;
    buffer_free(&state->settings);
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
