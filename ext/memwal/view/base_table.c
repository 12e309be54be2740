// Derives the sharding, the schema of WAL entries and the finder of keys from a snapshot.
#include "memwal/view/base_table.h"

#include "format/arrow/arrow.h"

bool schema_has_usable_key(const Schema *schema) {
    Error refusal;
    return schema->key_count > 0 && key_check_flushable(schema, &refusal);
}

// The name and the id are in no entry, so the stand-in is always filled with nulls.
static Pb__Field *stand_in(const Schema *schema, int32_t *last_id, Arena *arena) {
    Pb__Field *field = ARENA_ARRAY(arena, Pb__Field, 1);
    if (!field)
        return NULL;
    while (schema_find_by_id(schema, --*last_id))
        continue;
    *field = (Pb__Field)PB__FIELD__INIT;
    field->name = arena_printf(arena, "unread column %d", (int)*last_id);
    field->logical_type = "null";
    field->has_id = field->has_parent_id = field->has_nullable = field->nullable = true;
    field->id = *last_id;
    field->parent_id = -1;
    return field->name ? field : NULL;
}

// A WalSchema keeps this name for the writer's hidden column. Entries go by id, so any other does.
static Pb__Field *renamed(const Pb__Field *source, Arena *arena) {
    Pb__Field *field = ARENA_ARRAY(arena, Pb__Field, 1);
    if (!field)
        return NULL;
    *field = *source;
    field->name = arena_printf(arena, "renamed column %d", (int)source->id);
    return field->name ? field : NULL;
}

static bool list_wal_fields(const Schema *schema, Pb__Manifest *list, Arena *arena) {
    list->fields = ARENA_ARRAY(arena, Pb__Field *, schema->message_count);
    int32_t last_id = INT32_MAX;
    bool replaced = false;
    for (size_t i = 0, column = 0; list->fields && i < schema->message_count; i++) {
        Pb__Field *field = schema->messages[i];
        if (field->parent_id == -1) {
            replaced = arrow_find_undecodable(&schema->fields[column++]) != NULL;
            if (replaced)
                field = stand_in(schema, &last_id, arena);
            else if (column_name_is_hidden(field->name))
                field = renamed(field, arena);
        } else if (replaced) {
            continue;
        }
        if (!field)
            return false;
        list->fields[list->n_fields++] = field;
    }
    return list->fields != NULL;
}

static bool derive_wal_schema(BaseTable *base, Error *error) {
    Pb__Manifest list = PB__MANIFEST__INIT;
    list.schema_metadata = base->snapshot->schema.metadata;
    list.n_schema_metadata = base->snapshot->schema.metadata_count;
    Arena memory = {0};
    bool ok = (list_wal_fields(&base->snapshot->schema, &list, &memory) || fail_no_memory(error)) &&
              wal_schema_create_for_reading(&list, &base->wal_schema, error);
    arena_free(&memory);
    return ok || fail_in_manifest(error, &base->snapshot->manifest);
}

bool base_table_init(BaseTable *base, Snapshot *snapshot, Error *error) {
    *base = (BaseTable){snapshot_retain(snapshot)};
    if (schema_has_usable_key(&snapshot->schema)) {
        base->finder = key_finder_create(&snapshot->manifest, &snapshot->schema, KEYS_OF_TABLE);
        if (!base->finder)
            return fail_no_memory(error);
    }
    if (!snapshot->mem_wal)
        return true;
    if (!mem_wal_index_from_details(snapshot->mem_wal, &snapshot->manifest.memory, &base->mem_wal,
                                    error))
        return fail_in_manifest(error, &snapshot->manifest);
    base->shards = calloc(1, sizeof *base->shards);
    if (!base->shards)
        return fail_no_memory(error);
    (void)!sharding_read(snapshot->mem_wal, &snapshot->schema, &base->sharding, error);
    return shard_values_init(&base->shards->routed.values, &snapshot->manifest, snapshot->mem_wal,
                             error) &&
           derive_wal_schema(base, error);
}

void base_table_free(BaseTable *base) {
    if (base->shards) {
        inheritance_free(&base->shards->inheritance);
        routed_shards_free(&base->shards->routed);
        VECTOR_FREE(&base->shards->unvetted);
    }
    free(base->shards);
    key_finder_free(base->finder);
    for (size_t i = 0; i < base->column_finders.count; i++) {
        key_finder_free(base->column_finders.items[i]->finder);
        free(base->column_finders.items[i]);
    }
    VECTOR_FREE(&base->column_finders);
    wal_schema_free(base->wal_schema);
    snapshot_release(base->snapshot);
    *base = (BaseTable){0};
}

const ColumnFinder *base_table_column_finder(BaseTable *base, size_t column, Error *error) {
    Snapshot *snapshot = base->snapshot;
    for (size_t i = 0; i < base->column_finders.count; i++)
        if (base->column_finders.items[i]->as_key.field == &snapshot->schema.fields[column])
            return base->column_finders.items[i];
    ColumnFinder *made = VECTOR_RESERVE(&base->column_finders, 1) ? malloc(sizeof *made) : NULL;
    if (made) {
        column_as_key(&snapshot->schema, column, &made->as_key);
        made->finder = key_finder_create(&snapshot->manifest, &made->as_key.schema, KEYS_OF_TABLE);
    }
    if (made && made->finder)
        return base->column_finders.items[base->column_finders.count++] = made;
    free(made);
    fail_no_memory(error);
    return NULL;
}

bool base_table_has_btree(const BaseTable *base, int32_t field_id) {
    const Pb__IndexSection *section;
    Error ignored;
    if (!manifest_indices(&base->snapshot->manifest, &section, &ignored))
        return false;
    for (size_t i = 0; i < section->n_indices; i++)
        if (index_is_btree(section->indices[i]) && section->indices[i]->fields[0] == field_id)
            return true;
    return false;
}

void base_table_trim(BaseTable *base, size_t *room) {
    if (base->finder)
        key_finder_trim(base->finder, room);
    for (size_t i = 0; i < base->column_finders.count; i++)
        key_finder_trim(base->column_finders.items[i]->finder, room);
}

bool base_table_list_shards(const BaseTable *base, ShardList *shards, Error *error) {
    ShardFacts *facts = base->shards;
    if (!shard_list_whole(base->snapshot->store, snapshot_version(base->snapshot),
                          base->mem_wal.directory, &facts->cut_off, shards, error))
        return false;
    facts->unvetted.count = 0;
    for (size_t i = 0; base->sharding.kind == SHARDING_IDENTITY && i < shards->count; i++)
        if (!base_table_may_route_to(base, shards->items[i].id) &&
            !VECTOR_APPEND(&facts->unvetted, shards->items[i]))
            return fail_no_memory(error);
    return true;
}

bool base_table_vet_shards(const BaseTable *base, Error *error) {
    ShardFacts *facts = base->shards;
    if (!routed_shards_vet(&facts->routed, base->snapshot->store, &facts->unvetted, error))
        return false;
    facts->unvetted.count = 0;
    return true;
}

bool base_table_may_route_to(const BaseTable *base, ShardId shard) {
    return shard_is_routed(&base->shards->routed, shard);
}
