// Compares the ids of a table's shards with those that lancedb derives.
#include "memwal/writer/foreign.h"

#include "memwal/shard/value.h"

enum {
    // An identity shard's id is a hash, so only its rows can confirm it. A writer that hashes in
    // another way does so for all of its shards, and reading a sample finds it out.
    MOST_VETTED = 32,
    NAME_BASED_UUID_VERSION = 5
};

typedef struct {
    ForeignShards *foreign;
    Store *store;
    ShardValues values;
    Arena memory;
} Search;

void foreign_shards_free(ForeignShards *foreign) {
    key_set_free(&foreign->vetted);
    *foreign = (ForeignShards){0};
}

static bool rows_contradict_id(Search *search, Shard shard, bool *contradict, Error *error) {
    KeySet *vetted = &search->foreign->vetted;
    Bytes id = {shard.id.bytes, sizeof shard.id.bytes};
    *contradict = false;
    if (key_set_count(vetted) >= MOST_VETTED || key_set_contains(vetted, id))
        return true;
    WalListing wal = {search->store, shard};
    ShardValue value = {0};
    size_t number;
    // An entry that cannot be read says nothing about the id, and must not stop other shards.
    bool ok = (shard_list_wal(search->store, shard, &wal.entries, error) &&
               shard_value_from_wal(&search->values, &wal, &value, error)) ||
              !error_ends_query(error);
    wal_listing_free(&wal);
    *contradict = value.kind == SHARD_VALUE_UNKNOWN && value.contradicts_id;
    return ok && (*contradict || key_set_add(vetted, id, &number, error));
}

static bool has_foreign_id(Search *search, Shard shard, bool *foreign, Error *error) {
    const ShardValues *values = &search->values;
    *foreign = true;
    if (values->sharding.kind == SHARDING_IDENTITY)
        return shard.id.bytes[6] >> 4 != NAME_BASED_UUID_VERSION ||
               rows_contradict_id(search, shard, foreign, error);
    *foreign = shard_value_of_id(values, shard.id).kind == SHARD_VALUE_UNKNOWN;
    return true;
}

// A directory without a manifest is not a shard yet.
static bool exists(Search *search, Shard shard, bool *found, Error *error) {
    ShardManifest manifest;
    arena_reset(&search->memory);
    bool ok = shard_manifest_read(search->store, shard, SHARD_MANIFEST_LATEST, &search->memory,
                                  &manifest, error);
    *found = manifest.message != NULL;
    return ok;
}

// Two are enough to know that the user must choose.
static bool count_foreign(Search *search, const ShardList *shards, Error *error) {
    ForeignShards *foreign = search->foreign;
    for (size_t i = 0; i < shards->count && foreign->count < 2; i++) {
        bool is_foreign, found = false;
        if (!has_foreign_id(search, shards->items[i], &is_foreign, error) ||
            (is_foreign && !exists(search, shards->items[i], &found, error)))
            return false;
        foreign->has_unborn |= is_foreign && !found;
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
    Search search = {foreign, rules->snapshot->store};
    ShardList shards = {0};
    *foreign = (ForeignShards){.vetted = foreign->vetted, .directory = stat_directory(rules)};
    bool ok = shard_list(search.store, rules->index.directory, &shards, error);
    if (ok && shards.count > 0)
        ok = shard_values_init(&search.values, &rules->snapshot->manifest, rules->index.details,
                               error) &&
             count_foreign(&search, &shards, error);
    if (ok && foreign->count > 0 && rules->sharding.kind == SHARDING_UNSHARDED)
        ok = exists(&search, (Shard){rules->index.directory, sharding_unsharded_id()},
                    &foreign->has_usual_one, error);
    foreign->has_looked = ok;
    foreign->listed = shards.count;
    shard_values_free(&search.values);
    arena_free(&search.memory);
    VECTOR_FREE(&shards);
    return ok;
}
