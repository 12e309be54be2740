// Makes a table with or without MemWAL, or turns MemWAL on for one that exists.
#pragma once

#include "table/commit/commit.h"

// Neither gives one shard, a column alone a shard for each of its values, and a count that many
// buckets. The column of the buckets may be left out where the key has just one.
typedef struct {
    const char *column; // or NULL
    uint64_t buckets;   // or 0
} ShardingChoice;

typedef struct {
    const char *columns; // a column list
    ShardingChoice sharding;
    bool stable_row_ids;
    bool with_mem_wal;
    bool if_not_exists; // a table that is there is no error, whatever its columns are
} CreateRequest;

// One commit makes version 1, so there is never a table whose MemWAL is still to come. Nothing is
// written unless the request is sound and the place holds no table.
MUST_USE bool table_create(Store *store, const CreateRequest *request, Committed *committed,
                           Error *error);

typedef struct {
    const char *key; // names of columns, or NULL to keep the table's key or its lack of one
    ShardingChoice sharding;
    bool no_catalog;  // as for commit_check
    bool show_values; // an error may quote a key
    bool force;       // even where owner_check_unharmed would refuse
} EnableRequest;

// Setting a key is a commit of its own. A second call goes on from there.
MUST_USE bool mem_wal_enable(Store *store, const EnableRequest *request, uint64_t *version,
                             Error *error);
