// Which shards have an id that the table's sharding gives. pylance leaves ids to its caller, so any
// other shard may hold any key. The ids of buckets are known. That of an identity shard is a hash,
// and counts only once one of its rows has a value that gives it.
#pragma once

#include "memwal/shard/value.h"

// It starts zeroed, and is ready once `values` has had shard_values_init. What is known of identity
// shards may outlive `values`.
typedef struct {
    ShardValues values;
    KeySet proved;
    KeySet refuted; // they have a row that gives another id
} RoutedShards;

void routed_shards_free(RoutedShards *shards);

// Reads a WAL entry of each identity shard that is neither proved nor refuted yet.
MUST_USE bool routed_shards_vet(RoutedShards *shards, Store *store, const ShardList *listed,
                                Error *error);

// An identity shard without a readable value is neither routed nor foreign. A reader searches it
// for every key, and it does not stop a writer.
bool shard_is_routed(const RoutedShards *shards, ShardId id);
bool shard_is_foreign(const RoutedShards *shards, ShardId id);
