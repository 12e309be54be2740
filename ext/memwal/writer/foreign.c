// Compares the ids of a table's shards with those that lancedb derives.
#include "memwal/writer/foreign.h"

void foreign_shards_free(ForeignShards *foreign) {
    routed_shards_free(&foreign->routed);
    *foreign = (ForeignShards){0};
}

// A directory without a manifest is not a shard yet.
static bool exists(Store *store, Shard shard, bool *found, Error *error) {
    Arena memory = {0};
    ShardManifest manifest;
    bool ok = shard_manifest_read(store, shard, SHARD_MANIFEST_LATEST, &memory, &manifest, error);
    *found = manifest.message != NULL;
    arena_free(&memory);
    return ok;
}

// Two are enough to know that the user must choose.
static bool count_foreign(ForeignShards *foreign, Store *store, const ShardList *shards,
                          Error *error) {
    for (size_t i = 0; i < shards->count && foreign->count < 2; i++) {
        bool found;
        if (!shard_is_foreign(&foreign->routed, shards->items[i].id))
            continue;
        if (!exists(store, shards->items[i], &found, error))
            return false;
        foreign->has_unborn |= !found;
        if (found && foreign->count++ == 0)
            foreign->first = shards->items[i].id;
    }
    return true;
}

static StoreInfo stat_directory(const WriteRules *rules) {
    StoreRequest stat = {STORE_STAT, rules->index.directory.name, .directory = true};
    Store *store = rules->snapshot->store;
    if (store->traits.has_directories)
        store_run(store, &stat, 1);
    return stat.error.kind == ERROR_NONE ? stat.info : (StoreInfo){0};
}

bool foreign_shards_may_have_come(const ForeignShards *foreign, const WriteRules *rules) {
    return foreign->has_unborn || !store_info_equal(foreign->directory, stat_directory(rules));
}

bool foreign_shards_find(ForeignShards *foreign, const WriteRules *rules, Error *error) {
    Store *store = rules->snapshot->store;
    RoutedShards *routed = &foreign->routed;
    ShardList shards = {0};
    *foreign = (ForeignShards){.routed = *routed, .directory = stat_directory(rules)};
    bool ok = shard_list(store, rules->index.directory, &shards, error);
    if (ok && shards.count > 0)
        ok = shard_values_init(&routed->values, &rules->snapshot->manifest, rules->index.details,
                               error) &&
             routed_shards_vet(routed, store, &shards, error) &&
             count_foreign(foreign, store, &shards, error);
    if (ok && foreign->count > 0 && rules->sharding.kind == SHARDING_UNSHARDED)
        ok = exists(store, (Shard){rules->index.directory, sharding_unsharded_id()},
                    &foreign->has_usual_one, error);
    foreign->has_looked = ok;
    foreign->listed = shards.count;
    shard_values_free(&routed->values);
    VECTOR_FREE(&shards);
    return ok;
}
