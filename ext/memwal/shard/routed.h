// Which shards have an id that the table's sharding gives. pylance leaves ids to its caller, so any
// other shard may hold any key. The ids of buckets are known. That of an identity shard is a hash,
// and counts only once one of its rows has a value that gives it.
#pragma once

#include "columnar/key_set.h"
#include "memwal/shard/manifest.h"
#include "memwal/shard/value.h"

// It starts zeroed and lives no longer than the table's manifest.
typedef struct {
    ShardValues values;
    KeySet routed;
    KeySet refuted; // identity shards with a row that gives another id
} RoutedShards;

MUST_USE bool routed_shards_init(RoutedShards *shards, Manifest *table,
                                 const Pb__MemWalDetails *details, Error *error);
void routed_shards_free(RoutedShards *shards);

// Reads a WAL entry of each identity shard that is neither proved nor refuted yet.
MUST_USE bool routed_shards_vet(RoutedShards *shards, Store *store, const ShardList *listed,
                                Error *error);
bool routed_shards_contain(const RoutedShards *shards, ShardId id);
