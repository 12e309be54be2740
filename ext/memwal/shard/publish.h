// Writes the next manifest of a shard, and the hint from which Lance starts its search for it.
#pragma once

#include "memwal/shard/manifest.h"

typedef struct {
    bool may_exist; // set, and never cleared, once the file was or may have been made
    StoreInfo info; // of the new file, or zero if it could not be had
} Publication;

// Numbers `next` as the successor of `previous`, whose `message` is NULL in a new shard, and
// creates it. ERROR_TAKEN if another did so first. A failure to write the hint is ignored, as Lance
// ignores it.
MUST_USE bool shard_manifest_publish(Store *store, const ShardManifest *previous,
                                     Pb__ShardManifest *next, Publication *outcome, Error *error);

// The hint is atomic but not durable.
bool shard_hint_write(Store *store, Shard shard, uint64_t version, Error *error);
// `version` is 0 if the hint is missing or is not one.
MUST_USE bool shard_hint_read(Store *store, Shard shard, uint64_t *version, Error *error);
