// What a reader works out once for a version of the base table.
#pragma once

#include "memwal/mem_wal_index.h"
#include "memwal/shard/cut_off.h"
#include "memwal/shard/routed.h"
#include "memwal/sstable/hidden.h"
#include "memwal/wal/schema.h"
#include "table/index/key_finder.h"
#include "table/snapshot.h"

// Finds the values of a column that is not the key.
typedef struct {
    ColumnAsKey as_key;
    KeyFinder *finder;
} ColumnFinder;

// Of the files of a part, once they have been read for it.
typedef struct {
    bool is_known;
    int64_t value;
} HighestKey;

// What statements have found out about the shards.
typedef struct {
    Inheritance inheritance;
    CutOffCheck cut_off;
    RoutedShards routed;
    ShardList unvetted; // of the last listing
} ShardFacts;

// Counts the scans that a B-tree has narrowed, and the fragments that it did not cover.
typedef struct {
    uint64_t scans, whole_fragments;
} SiftedScans;

typedef struct {
    Snapshot *snapshot;
    MemWalIndex mem_wal;
    ShardFacts *shards; // NULL without MemWAL
    Sharding sharding;  // MANUAL also for a spec that we do not understand
    KeyFinder *finder;  // NULL unless the key is one that can be looked up
    VECTOR(ColumnFinder *) column_finders;
    SiftedScans sifted;
    HighestKey highest;

    // For WAL entries; NULL without MemWAL. A column that we cannot read from one is replaced.
    WalSchema *wal_schema;
} BaseTable;

// Retains the snapshot. The caller frees `base` whatever the outcome.
MUST_USE bool base_table_init(BaseTable *base, Snapshot *snapshot, Error *error);
void base_table_free(BaseTable *base);

// For a top-level column of a type that key_takes_type. It lives as long as `base`; NULL on
// failure.
MUST_USE const ColumnFinder *base_table_column_finder(BaseTable *base, size_t column, Error *error);
// False also if the list of indexes cannot be read.
bool base_table_has_btree(const BaseTable *base, int32_t field_id);
// As key_finder_trim, for all its finders.
void base_table_trim(BaseTable *base, size_t *room);

// Whether the schema has a key of the types that look-ups and merges take.
bool schema_has_usable_key(const Schema *schema);

// As shard_list, but refuses a table with rows in a MemWAL directory that an older Lance cut off.
MUST_USE bool base_table_list_shards(const BaseTable *base, ShardList *shards, Error *error);
// Reads what it takes to know which of the shards that were last listed keys are routed to.
MUST_USE bool base_table_vet_shards(const BaseTable *base, Error *error);
// False for a shard that may hold any key. pylance lets its caller pick any id.
bool base_table_may_route_to(const BaseTable *base, ShardId shard);
