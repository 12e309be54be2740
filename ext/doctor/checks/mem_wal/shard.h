// The checks of one shard whose latest manifest has been read.
#pragma once

#include "doctor/checks/checks.h"

// The pending SSTables of all shards, so that their manifests can be read together.
typedef struct {
    Nodes manifests;
    VECTOR(uint64_t) physical_rows; // as each one's entry records them; 0 when unmeasured
} PendingSstables;

MUST_USE bool check_wal_positions(Inventory *inventory, const SurveyedShard *shard,
                                  const Pb__ShardManifest *manifest, Error *error);
MUST_USE bool check_sstable_entries(Inventory *inventory, const SurveyedShard *shard,
                                    const Pb__ShardManifest *manifest, PendingSstables *pending,
                                    Error *error);
MUST_USE bool check_sstable_manifests(Inventory *inventory, const PendingSstables *pending,
                                      Error *error);
