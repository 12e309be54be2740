// Examines a whole table: all its files, versions, branches and shards.
#pragma once

#include "census/census.h"
#include "doctor/problem.h"
#include "memwal/layout.h"
#include "store/store.h"

// `findings` starts zeroed, and the caller frees it whatever the outcome. Without a store,
// `open_error` is its one problem.
MUST_USE bool survey_run(Store *store, const Error *open_error, Findings *findings, Error *error);
// The same with a store. It leaves `census`, which starts zeroed, as the last pass took it.
MUST_USE bool survey_take(Store *store, CensusScope scope, Census *census, Findings *findings,
                          Error *error);

typedef struct {
    ShardId id;
    const char *reason; // the code and message of its first error
} FaultyShard;

// What lance_check's errors say about main, for those who must not delete what a repair may need.
// A zeroed one has yet to look.
typedef struct {
    bool is_surveyed;
    const char *table_fault; // an error in the latest version itself, or NULL
    VECTOR(FaultyShard) shards;
    Arena memory;
} FaultyShards;

// Sets `fault` to the text of an error that concerns the shard, or to NULL. Only the first call
// reads the table.
MUST_USE bool survey_shard(Store *store, FaultyShards *faulty, ShardId shard, const char **fault,
                           Error *error);
void faulty_shards_free(FaultyShards *faulty);
