// Derives the ids of buckets, and proves those of identity shards from their rows.
#include "memwal/shard/routed.h"

#include "store/prefetch.h"

enum {
    VERSION_BYTE = 6,
    NAME_BASED_VERSION = 5,
    ENTRIES_AT_ONCE = 32 // their sizes are unknown
};

static bool add_id(KeySet *set, ShardId id, Error *error) {
    size_t number;
    return key_set_add(set, (Bytes){id.bytes, sizeof id.bytes}, &number, error);
}

static bool has_id(const KeySet *set, ShardId id) {
    return key_set_contains(set, (Bytes){id.bytes, sizeof id.bytes});
}

bool routed_shards_init(RoutedShards *shards, Manifest *table, const Pb__MemWalDetails *details,
                        Error *error) {
    const ShardValues *values = &shards->values;
    if (!shard_values_init(&shards->values, table, details, error))
        return false;
    for (size_t i = 0; i < values->bucket_ids.count; i++)
        if (!add_id(&shards->routed, values->bucket_ids.items[i], error))
            return false;
    return values->sharding.kind != SHARDING_UNSHARDED ||
           add_id(&shards->routed, sharding_unsharded_id(), error);
}

void routed_shards_free(RoutedShards *shards) {
    shard_values_free(&shards->values);
    key_set_free(&shards->routed);
    key_set_free(&shards->refuted);
    *shards = (RoutedShards){0};
}

bool routed_shards_contain(const RoutedShards *shards, ShardId id) {
    return has_id(&shards->routed, id);
}

static bool plan_first_entry(const void *shards, size_t item, PrefetchPlan *plan, Error *error) {
    plan->request->limit = LIMIT_WAL_ENTRY_BYTES;
    return prefetch_plan_key(plan, STORE_READ, wal_entry_key(((const Shard *)shards)[item], 1).text,
                             error);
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
    return !value.kind || add_id(&shards->routed, shard.id, error);
}

bool routed_shards_vet(RoutedShards *shards, Store *store, const ShardList *listed, Error *error) {
    if (!shard_values_are_in_rows(&shards->values))
        return true;
    ShardList open = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < listed->count; i++) {
        ShardId id = listed->items[i].id;
        if (id.bytes[VERSION_BYTE] >> 4 == NAME_BASED_VERSION && !has_id(&shards->routed, id) &&
            !has_id(&shards->refuted, id))
            ok = VECTOR_APPEND(&open, listed->items[i]) || fail_no_memory(error);
    }
    Prefetch ahead = {0};
    PrefetchList list = {store, open.count, plan_first_entry, open.items, ENTRIES_AT_ONCE};
    for (size_t i = 0; ok && i < open.count; i++) {
        const StoreRequest *first = prefetch_get(&ahead, &list, i, error);
        ok = first && vet_shard(shards, store, open.items[i], first, error);
    }
    prefetch_free(&ahead);
    VECTOR_FREE(&open);
    return ok;
}
