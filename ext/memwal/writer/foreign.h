// Finds the shards whose ids the table's sharding does not give. pylance leaves ids to its caller,
// and a key that lies in such a shard must not be written to a second one.
#pragma once

#include "memwal/shard/routed.h"
#include "memwal/writer/rules.h"

// A zeroed one has not looked yet.
typedef struct {
    bool has_looked;
    size_t listed;       // shard directories
    size_t count;        // of foreign shards
    ShardId first;       // of those
    bool has_usual_one;  // an unsharded table has the shard of lancedb's id
    bool has_unborn;     // a directory with a foreign id has no manifest yet
    StoreInfo directory; // of the shards, before it was listed
    RoutedShards routed; // without `values` between two looks
} ForeignShards;

MUST_USE bool foreign_shards_find(ForeignShards *foreign, const WriteRules *rules, Error *error);
// As far as the time of a directory tells, which an object store does not have.
bool foreign_shards_may_have_come(const ForeignShards *foreign, const WriteRules *rules);
void foreign_shards_free(ForeignShards *foreign);
