// Commits the versions that give an existing table a key and a MemWAL.
#include "upkeep/create/parts.h"

#include "columnar/key.h"
#include "table/rows/repeated_keys.h"

#define KEY_MEMORY (256 * MIB)

typedef struct {
    const EnableRequest *request;
    Snapshot *base;
    Schema keyed;       // its schema with the key that was asked for
    Pb__Index *mem_wal; // NULL while the key is yet to be committed
    Arena memory;
} Enabling;

// `keyed` is the table's schema with the key that was asked for.
static bool choose_key(const Schema *table, const char *names, Arena *arena, Schema *keyed,
                       Error *error) {
    *keyed = *table;
    if (!names)
        return true;
    if (!column_names_parse(names, table, arena, &keyed->key, &keyed->key_count, error))
        return fail_within(error, "key");
    return !table->key_count ||
           (table->key_count == keyed->key_count &&
            memcmp(table->key, keyed->key, table->key_count * sizeof(void *)) == 0) ||
           fail(error, "key: the table has another primary key, which Lance never changes");
}

static bool refuse_repeat(KeySearch *search, const KeyedRow *row, const KeySighting *sighting,
                          Error *error) {
    (void)sighting;
    const Enabling *enabling = search->context;
    Buffer key = {0};
    if (enabling->request->show_values) {
        buffer_append_text(&key, ", such as ");
        key_describe(row->batch, row->row, &key);
    }
    const char *example = buffer_text(&key);
    fail(error, "%s: key: these columns hold duplicates%s, so they cannot be the primary key",
         enabling->base->store->uri, example ? example : "");
    buffer_free(&key);
    return false;
}

static bool read_keys(KeySearch *search, Error *error) {
    Enabling *enabling = search->context;
    return table_scan_keys(&enabling->base->manifest, &enabling->keyed,
                           key_search_visitor(search, false), error);
}

// Lance 13 writes back the whole schema that it read when it renames a column. It sees a conflict
// with a Project, but not with an UpdateConfig, whose key it would erase.
static bool apply_key(const Schema *keyed, NextVersion *next, Error *error) {
    const Pb__Manifest *before = next->base->manifest.message;
    Arena *arena = &next->memory;
    Pb__Field *members = ARENA_ARRAY(arena, Pb__Field, keyed->key_count);
    Pb__Field **fields = ARENA_ARRAY(arena, Pb__Field *, before->n_fields);
    if (!members || !fields)
        return fail_no_memory(error);
    for (size_t i = 0; i < keyed->key_count; i++) {
        members[i] = *keyed->key[i]->message;
        if (!field_join_key(&members[i], i + 1, arena, error))
            return false;
    }
    for (size_t i = 0; i < before->n_fields; i++) {
        fields[i] = before->fields[i];
        for (size_t j = 0; j < keyed->key_count; j++)
            if (members[j].id == before->fields[i]->id)
                fields[i] = &members[j];
    }
    return next_version_as_project(next, fields, before->n_fields, false, error);
}

// Lance 13 maintains only the indexes that are named. The segments of one share a name.
static bool name_indexes(Snapshot *snapshot, Pb__MemWalDetails *details, Arena *arena,
                         Error *error) {
    const Pb__IndexSection *section;
    if (!manifest_indices(&snapshot->manifest, &section, error))
        return false;
    details->maintained_indexes = ARENA_ARRAY(arena, char *, section->n_indices + 1);
    if (!details->maintained_indexes)
        return fail_no_memory(error);
    for (size_t i = 0; i < section->n_indices; i++) {
        const Pb__Index *index = section->indices[i], *first;
        if (!manifest_find_index(&snapshot->manifest, index->name, &first, error))
            return false;
        if (index == first && mem_wal_can_name_index(&snapshot->schema, index))
            details->maintained_indexes[details->n_maintained_indexes++] = index->name;
    }
    return true;
}

// Decides on the next commit that is due.
static bool prepare(void *context, Snapshot *base, Error *error) {
    Enabling *enabling = context;
    const EnableRequest *request = enabling->request;
    Arena *arena = &enabling->memory;
    Schema *keyed = &enabling->keyed;
    enabling->base = base;
    enabling->mem_wal = NULL;
    if (base->mem_wal || base->has_legacy_mem_wal)
        return fail(error, "%s: MemWAL is already on", base->store->uri);
    Pb__MemWalDetails *details =
        choose_key(&base->schema, request->key, arena, keyed, error)
            ? mem_wal_details_create(keyed, request->sharding, arena, error)
            : NULL;
    if (!details)
        return fail_within(error, "%s", base->store->uri);
    if (!mem_wal_check_no_old_shards(base->store, error) ||
        (!request->force && !owner_check_unharmed(base, keyed, error)))
        return false;
    if (keyed->key_count > base->schema.key_count)
        return key_check_no_nulls(base, keyed, error) &&
               key_search_run(&(KeySearch){enabling, read_keys, refuse_repeat, KEY_MEMORY}, error);
    if (name_indexes(base, details, arena, error))
        enabling->mem_wal = mem_wal_entry_create(details, snapshot_version(base), arena, error);
    return enabling->mem_wal != NULL;
}

static bool apply(void *context, NextVersion *next, Error *error) {
    Enabling *enabling = context;
    return enabling->mem_wal ? next_version_add_index(next, enabling->mem_wal, error) &&
                                   next_version_as_create_index(next, error)
                             : apply_key(&enabling->keyed, next, error);
}

// The commit after the key's looks for the key anyway.
static bool is_in(void *context, Snapshot *later, bool *found, Error *error) {
    const Enabling *enabling = context;
    *found = !enabling->mem_wal;
    return *found || mem_wal_has_entry(later, enabling->mem_wal, found, error);
}

bool mem_wal_enable(Store *store, const EnableRequest *request, uint64_t *version, Error *error) {
    Enabling enabling = {request};
    Operation operation = {&enabling, prepare, NULL,
                           apply,     is_in,   .no_catalog = request->no_catalog};
    Committed committed;
    bool ok;
    do
        ok = commit(store, &operation, &committed, error);
    while (ok && !enabling.mem_wal);
    *version = committed.version;
    arena_free(&enabling.memory);
    return ok;
}
