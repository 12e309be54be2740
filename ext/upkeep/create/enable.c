// Commits the versions that give an existing table a key and a MemWAL.
#include "upkeep/create/enable.h"

#include "table/commit/key_markers.h"
#include "table/snapshot.h"
#include "upkeep/create/column_list.h"
#include "upkeep/create/first_index.h"
#include "upkeep/create/owner.h"
#include "upkeep/create/unique_keys.h"

// `keyed` is the table's schema with the key that was asked for.
static bool choose_key(const Schema *table, const char *names, Arena *arena, Schema *keyed,
                       Error *error) {
    *keyed = *table;
    if (!names)
        return true;
    if (!column_names_parse(names, table, arena, &keyed->key, &keyed->key_count, error))
        return fail_within(error, "key");
    if (table->key_count)
        return (table->key_count == keyed->key_count &&
                memcmp(table->key, keyed->key, table->key_count * sizeof(void *)) == 0) ||
               fail(error, "key: the table has another primary key, which Lance never changes");
    for (size_t i = 0; i < keyed->key_count; i++)
        if (keyed->key[i]->nullable)
            return fail(error,
                        "key: column '%s' is nullable, and Lance takes only NOT NULL columns for a "
                        "key. In pylance, dataset.alter_columns({\"path\": \"%s\", \"nullable\": "
                        "False}) changes that",
                        keyed->key[i]->name, keyed->key[i]->name);
    return true;
}

// Lance 13 writes back the whole schema that it read when it renames a column. It sees a conflict
// with a Project, but not with an UpdateConfig, whose key it would erase.
static bool commit_key(Snapshot *snapshot, const Schema *keyed, Arena *arena, Error *error) {
    const Pb__Manifest *before = snapshot->manifest.message;
    Pb__Project project = PB__PROJECT__INIT;
    Pb__Field *members = ARENA_ARRAY(arena, Pb__Field, keyed->key_count);
    project.fields = ARENA_ARRAY(arena, Pb__Field *, before->n_fields);
    if (!members || !project.fields)
        return fail_no_memory(error);
    for (size_t i = 0; i < keyed->key_count; i++) {
        members[i] = *keyed->key[i]->message;
        if (!field_join_key(&members[i], i + 1, arena, error))
            return false;
    }
    for (size_t i = 0; i < before->n_fields; i++) {
        project.fields[project.n_fields++] = before->fields[i];
        for (size_t j = 0; j < keyed->key_count; j++)
            if (members[j].id == before->fields[i]->id)
                project.fields[i] = &members[j];
    }
    Change change = {&snapshot->manifest, PB__TRANSACTION__INIT};
    change.transaction.project = &project;
    bool is_latest; // the next step reads the latest version anyway
    return commit(snapshot->store, &change, &is_latest, error);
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

static bool commit_mem_wal(Snapshot *snapshot, const Pb__MemWalDetails *details, Arena *arena,
                           Error *error) {
    Pb__Index *index = mem_wal_entry_create(details, snapshot_version(snapshot), arena, error);
    Pb__CreateIndex create = PB__CREATE_INDEX__INIT;
    create.new_indices = &index;
    create.n_new_indices = 1;
    Change change = {&snapshot->manifest, PB__TRANSACTION__INIT};
    change.transaction.create_index = &create;
    return index && mem_wal_commit_index(snapshot->store, &change, index, error);
}

// Makes the next commit that is due. `*version` stays 0 if it was the key's.
static bool enable_step(Snapshot *snapshot, const EnableRequest *request, Arena *arena,
                        uint64_t *version, Error *error) {
    Store *store = snapshot->store;
    Schema keyed;
    if (snapshot->mem_wal || snapshot->has_legacy_mem_wal)
        return fail(error, "%s: MemWAL is already on", store->uri);
    if (!commit_check(&snapshot->manifest, request->no_catalog, error))
        return false;
    Pb__MemWalDetails *details =
        choose_key(&snapshot->schema, request->key, arena, &keyed, error)
            ? mem_wal_details_create(&keyed, request->sharding, arena, error)
            : NULL;
    if (!details)
        return fail_within(error, "%s", store->uri);
    if (!mem_wal_check_no_old_shards(store, details, error) ||
        (!request->force && !owner_check_unharmed(snapshot, &keyed, error)))
        return false;
    if (keyed.key_count > snapshot->schema.key_count)
        return keys_check_unique(&snapshot->manifest, &keyed, request->show_values, error) &&
               commit_key(snapshot, &keyed, arena, error);
    if (!name_indexes(snapshot, details, arena, error) ||
        !commit_mem_wal(snapshot, details, arena, error))
        return false;
    *version = snapshot_version(snapshot) + 1;
    return true;
}

bool mem_wal_enable(Store *store, const EnableRequest *request, uint64_t *version, Error *error) {
    unsigned lost_races = 0;
    for (*version = 0; *version == 0;) {
        Snapshot *snapshot;
        Arena arena = {0};
        bool ok = snapshot_open(store, NULL, TABLE_WRITE, &snapshot, error) &&
                  enable_step(snapshot, request, &arena, version, error);
        snapshot_release(snapshot);
        arena_free(&arena);
        if (!ok && !(error->kind == ERROR_TAKEN && commit_wait_to_retry(store, &lost_races, error)))
            return false;
    }
    return true;
}
