// Proves the ids of identity shards from their rows.
#include "memwal/shard/routed.h"

enum {
    VERSION_BYTE = 6,
    NAME_BASED_VERSION = 5
};

static bool add_id(KeySet *set, ShardId id, Error *error) {
    size_t number;
    return key_set_add(set, shard_id_bytes(&id), &number, error);
}

void routed_shards_free(RoutedShards *shards) {
    shard_values_free(&shards->values);
    key_set_free(&shards->proved);
    key_set_free(&shards->refuted);
    *shards = (RoutedShards){0};
}

bool shard_is_routed(const RoutedShards *shards, ShardId id) {
    return key_set_contains(&shards->values.derived, shard_id_bytes(&id)) ||
           key_set_contains(&shards->proved, shard_id_bytes(&id));
}

bool shard_is_foreign(const RoutedShards *shards, ShardId id) {
    if (shards->values.sharding.kind != SHARDING_IDENTITY)
        return !shard_is_routed(shards, id);
    return id.bytes[VERSION_BYTE] >> 4 != NAME_BASED_VERSION ||
           key_set_contains(&shards->refuted, shard_id_bytes(&id));
}

static bool search_wal(ShardValues *values, Store *store, Shard shard, ShardValue *value,
                       Error *error) {
    WalListing wal = {store, shard};
    bool ok = shard_list_wal(store, shard, &wal.entries, error) &&
              shard_value_from_wal(values, &wal, value, error);
    wal_listing_free(&wal);
    return ok;
}

// The first entry nearly always has the value, and a vacuum then keeps it. A shard that cannot be
// read stays unproved, so whoever needs its rows meets the error.
static bool vet_shard(RoutedShards *shards, Store *store, Shard shard, const StoreRequest *first,
                      Error *error) {
    ShardValue value = {0};
    if ((first->error.kind == ERROR_NONE &&
         !shard_value_from_entry(&shards->values, buffer_bytes(&first->data), shard.id, &value,
                                 error)) ||
        (!value.kind && !value.contradicts_id &&
         !search_wal(&shards->values, store, shard, &value, error)))
        return !error_ends_query(error);
    if (value.contradicts_id)
        return add_id(&shards->refuted, shard.id, error);
    return !value.kind || add_id(&shards->proved, shard.id, error);
}

bool routed_shards_vet(RoutedShards *shards, Store *store, const ShardList *listed, Error *error) {
    if (!shard_values_are_in_rows(&shards->values))
        return true;
    ShardList open = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < listed->count; i++) {
        ShardId id = listed->items[i].id;
        if (!shard_is_routed(shards, id) && !shard_is_foreign(shards, id))
            ok = VECTOR_APPEND(&open, listed->items[i]) || fail_no_memory(error);
    }
    Prefetch ahead = {0};
    WalRun run = {store, open.count, .first = 1, .shards = open.items};
    for (size_t i = 0; ok && i < open.count; i++) {
        const StoreRequest *first = wal_fetch(&ahead, &run, i, error);
        ok = first && vet_shard(shards, store, open.items[i], first, error);
    }
    prefetch_free(&ahead);
    VECTOR_FREE(&open);
    return ok;
}
