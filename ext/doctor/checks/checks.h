// The checks of a table, in the order in which a pass runs them. Each leaves its marks on the
// inventory for those that follow.
#pragma once

#include "doctor/inventory/inventory.h"

typedef enum {
    SURVEY_FILES,    // refuses what is not a table, or has unsupported reader flags
    SURVEY_PROBLEMS, // reports those, and also reads hints, deletion files and the WAL
    SURVEY_LATEST,   // the same for only main's latest version and its MemWAL directories
} SurveyGoal;

typedef struct {
    Node *directory;
    ShardId id;
    Dataset *dataset;
    uint64_t compaction_mark;
    NumberedNodes manifests; // never empty
    uint64_t writer_epoch;   // of the latest, once that is read
} SurveyedShard;

typedef VECTOR(SurveyedShard) SurveyedShards;

static inline NumberedNode latest_shard_manifest(const SurveyedShard *shard) {
    return shard->manifests.items[shard->manifests.count - 1];
}

MUST_USE bool check_refs(Inventory *inventory, Error *error);
MUST_USE bool check_versions(Inventory *inventory, Dataset *dataset, SurveyGoal goal, Error *error);
// Adds the shards of the MemWAL directory in use, and judges the other such directories.
MUST_USE bool check_mem_wal_directories(Inventory *inventory, Dataset *dataset,
                                        SurveyedShards *shards, Error *error);
MUST_USE bool check_shards(Inventory *inventory, SurveyedShards *shards, Error *error);
MUST_USE bool check_presence(Inventory *inventory, Error *error);
MUST_USE bool check_hints(Inventory *inventory, const SurveyedShards *shards, SurveyGoal goal,
                          Error *error);

// No race can mislead these, so they run once, after the last pass.
MUST_USE bool check_deletion_files(Inventory *inventory, Error *error);
MUST_USE bool check_wal_contents(Inventory *inventory, const SurveyedShards *shards, Error *error);
MUST_USE bool check_writers(Inventory *inventory, Error *error);
