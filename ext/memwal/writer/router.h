// Decides which shard a row goes to.
#pragma once

#include "memwal/writer/foreign.h"
#include "memwal/writer/row.h"
#include "memwal/writer/shard_set.h"

// Where a bucket's rows go, until the set's revision changes.
typedef struct {
    OpenShard *shard;
    uint64_t revision;
} BucketRoute;

// A zeroed one, given its set, is ready.
typedef struct {
    ShardSet *shards;
    Batch scratch; // converts the values that decide where a row goes
    VECTOR(BucketRoute) buckets;
    ForeignShards foreign;
    uint64_t looked_in_revision;
    Instant looked_at;
    size_t new_shards; // that rows were sent to since the last look for foreign ones
} Router;

// Forgets what it knows of the schema and the shards.
void router_reset(Router *router);

// Reads the shard id and the tombstone that follow the row's columns.
MUST_USE bool router_read_row(Router *router, Row *row, Error *error);
// `only` is NULL, or the one shard that rows may go to unless their keys lie elsewhere.
MUST_USE OpenShard *router_route(Router *router, const Row *row, const ShardId *only, Error *error);

// Fails where the sharding decides, so that the user cannot choose one shard for all rows.
MUST_USE bool router_check_choosable(Router *router, Error *error);
