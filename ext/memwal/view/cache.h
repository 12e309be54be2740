// What statements have read at one version of a table, kept so that the next one reads only what is
// new. Storage is asked again each time, so nothing here is ever taken for the latest state. It is
// counted.
#pragma once

#include "memwal/view/shard_rows.h"
#include "table/watch.h"

typedef struct {
    size_t references;
    BaseTable base;
    TableWatch watch; // zeroed where `at` named the version
    KeySet shard_ids;
    VECTOR(ShardCache) shards;     // by their numbers in `shard_ids`
    uint64_t transaction_revision; // of the rows in the shards' transaction logs
    bool has_transaction;
    bool has_base_rows;
    uint64_t base_rows; // once they have been counted
} ViewCache;

// Makes `*cache`, which may be NULL, one of the version that `at` names now, or of the latest.
MUST_USE bool view_cache_update(ViewCache **cache, Store *store, const char *at, Error *error);
// Takes NULL too.
void view_cache_release(ViewCache *cache);

// Valid until the next call. NULL on failure.
MUST_USE ShardCache *view_cache_shard(ViewCache *cache, ShardId id, Error *error);

// The live rows of the base table, and all that the shards had above it when they were last read.
uint64_t view_cache_estimate_rows(ViewCache *cache);

// Drops the copies of a transaction's rows. Takes NULL too.
void view_cache_end_transaction(ViewCache *cache);
// Follows a rollback in one shard's copy. No merge may go on to read the rows that are dropped.
void view_cache_shorten(ViewCache *cache, ShardId shard, size_t row_count);
// Between statements: lets go of as much as is over the limit. The unflushed rows stay, since every
// statement needs them all. Takes NULL too.
void view_cache_trim(ViewCache *cache);
