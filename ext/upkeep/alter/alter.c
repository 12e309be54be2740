// Works out the fields that a change leaves, and commits them as a Project.
#include "upkeep/alter/alter.h"

#include "upkeep/alter/parts.h"
#include "upkeep/create/columns.h"

#include <strings.h>

typedef struct {
    Alteration change;
    UsedIds used;
    Schema altered;
    int32_t column_id; // of the one that is added, dropped or renamed
    Arena memory;
} Altering;

// SQLite ignores case, so it could not tell such names apart.
static bool check_name_is_free(const Schema *schema, const char *name, const Field *renamed,
                               Error *error) {
    for (size_t i = 0; i < schema->field_count; i++) {
        const char *taken = schema->fields[i].name;
        if ((renamed && renamed->id == schema->fields[i].id ? strcmp : strcasecmp)(taken, name) ==
            0)
            return fail(error, "there is a column named '%s' already", taken);
    }
    return true;
}

// The column's messages are those from `*start` up to `*end`.
static void find_messages(const Schema *schema, const Field *column, size_t *start, size_t *end) {
    *start = 0;
    while (schema->messages[*start] != column->message)
        ++*start;
    *end = *start + 1;
    while (*end < schema->message_count && schema->messages[*end]->parent_id != -1)
        ++*end;
}

static bool is_shard_source(const Pb__MemWalDetails *details, int32_t id) {
    for (size_t i = 0; details && i < details->n_sharding_specs; i++)
        for (size_t j = 0; j < details->sharding_specs[i]->n_fields; j++) {
            const Pb__ShardingField *field = details->sharding_specs[i]->fields[j];
            for (size_t k = 0; k < field->n_source_ids; k++)
                if (field->source_ids[k] == id)
                    return true;
        }
    return false;
}

// Lance's MemWAL finds these columns by name.
static bool check_changeable(const Snapshot *base, AlterKind kind, size_t start, size_t end,
                             Error *error) {
    const Schema *schema = &base->schema;
    const char *name = schema->messages[start]->name;
    const char *verb = kind == ALTER_DROP ? "dropped" : "renamed while MemWAL is on";
    if (kind == ALTER_RENAME && !base->mem_wal)
        return true;
    for (size_t i = start; i < end; i++) {
        if (schema->messages[i]->primary_key)
            return fail(error, "column '%s' is in the primary key, so it cannot be %s", name, verb);
        if (is_shard_source(base->mem_wal, schema->messages[i]->id))
            return fail(error, "column '%s' chooses a row's shard, so it cannot be %s", name, verb);
    }
    return kind != ALTER_DROP || schema->field_count > 1 ||
           fail(error, "column '%s' is the only one, so it cannot be dropped", name);
}

// The altered schema has `fields` in the place of the messages from `start` up to `end`.
static bool splice(Altering *altering, const Schema *schema, size_t start, size_t end,
                   Pb__Field *fields, size_t count, Error *error) {
    Pb__Field **messages =
        ARENA_ARRAY(&altering->memory, Pb__Field *, schema->message_count + count);
    if (!messages)
        return fail_no_memory(error);
    size_t total = 0;
    for (size_t i = 0; i < start; i++)
        messages[total++] = schema->messages[i];
    for (size_t i = 0; i < count; i++)
        messages[total++] = &fields[i];
    for (size_t i = end; i < schema->message_count; i++)
        messages[total++] = schema->messages[i];
    return schema_build(messages, total, NULL, 0, &altering->memory, &altering->altered, error);
}

static bool add_column(Altering *altering, const Schema *schema, Error *error) {
    const Schema *added = &altering->change.added;
    // A MemWAL needs one more, for _tombstone.
    if (altering->used.highest >= INT32_MAX - (int32_t)added->message_count)
        return fail(error, "no field id is left");
    Pb__Field *fields = ARENA_ARRAY(&altering->memory, Pb__Field, added->message_count);
    if (!fields)
        return fail_no_memory(error);
    altering->column_id = altering->used.highest + 1;
    for (size_t i = 0; i < added->message_count; i++) {
        fields[i] = *added->messages[i];
        fields[i].id += altering->column_id;
        if (fields[i].parent_id != -1)
            fields[i].parent_id += altering->column_id;
    }
    return splice(altering, schema, schema->message_count, schema->message_count, fields,
                  added->message_count, error);
}

static bool change_column(Altering *altering, const Snapshot *base, const Field *column,
                          Error *error) {
    size_t start, end;
    find_messages(&base->schema, column, &start, &end);
    altering->column_id = column->id;
    if (!check_changeable(base, altering->change.kind, start, end, error))
        return false;
    if (altering->change.kind == ALTER_DROP)
        return splice(altering, &base->schema, start, end, NULL, 0, error);
    Pb__Field *renamed = ARENA_ARRAY(&altering->memory, Pb__Field, 1);
    if (!renamed)
        return fail_no_memory(error);
    *renamed = *column->message;
    renamed->name = altering->change.new_name;
    return splice(altering, &base->schema, start, start + 1, renamed, 1, error);
}

static bool prepare(void *context, Snapshot *base, Error *error) {
    Altering *altering = context;
    const Alteration *change = &altering->change;
    const Field *column = NULL;
    if ((change->old_name && !column_find(&base->schema, change->old_name, &column, error)) ||
        (change->new_name && !check_name_is_free(&base->schema, change->new_name, column, error)) ||
        (column && !change_column(altering, base, column, error)))
        return fail_within(error, "%s", base->store->uri);
    const char *names[] = {change->new_name, column ? column->name : NULL};
    if (!used_ids_add_version(&altering->used, base, error) ||
        (change->new_name && !pending_fields_survey(base, names, &altering->used.highest, error)))
        return false;
    return column || (used_ids_add_history(&altering->used, base->store, error) &&
                      add_column(altering, &base->schema, error));
}

static bool apply(void *context, NextVersion *next, Error *error) {
    Altering *altering = context;
    const Schema *altered = &altering->altered;
    AlterKind kind = altering->change.kind;
    UsedIds used = altering->used;
    if (kind == ALTER_ADD)
        used.highest = altered->by_id[altered->message_count - 1]->id;
    return (kind != ALTER_DROP ||
            drop_leftovers(next, altered, altering->change.old_name, error)) &&
           (kind == ALTER_RENAME || used_ids_record(&used, next, error)) &&
           next_version_as_project(next, altered->messages, altered->message_count, true, error);
}

static bool is_in(void *context, Snapshot *later, bool *found, Error *error) {
    (void)error;
    const Altering *altering = context;
    const Field *field = schema_find_by_id(&later->schema, altering->column_id);
    const Field *ours = schema_find_by_id(&altering->altered, altering->column_id);
    *found = field && ours ? strcmp(field->name, ours->name) == 0 &&
                                 strcmp(field->logical_type, ours->logical_type) == 0
                           : field == ours;
    return true;
}

bool table_alter(Store *store, const AlterRequest *request, uint64_t *version, Error *error) {
    Altering altering = {.used = {-1}};
    Operation operation = {&altering, prepare, NULL,
                           apply,     is_in,   .no_catalog = request->no_catalog};
    Committed committed = {0};
    bool ok = alteration_parse(request->change, &altering.memory, &altering.change, error) &&
              commit(store, &operation, &committed, error);
    *version = committed.version;
    arena_free(&altering.memory);
    return ok;
}
