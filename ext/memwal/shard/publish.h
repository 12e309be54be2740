// Writes the next manifest of a shard, and the hint from which Lance starts its search for it.
#pragma once

#include "memwal/shard/manifest.h"

enum {
    LANCE_PROBE_WIDTH = 2 // Lance 13 looks for so many versions above the hinted one, or above 0
};

typedef struct {
    bool may_exist; // set, and never cleared, once the file was or may have been made
    StoreInfo info; // of the new file, or zero if it could not be had
} Publication;

// Numbers `next` as the successor of `previous`, whose `message` is NULL in a new shard, and
// creates it. ERROR_TAKEN if another did so first.
MUST_USE bool shard_manifest_create(Store *store, const ShardManifest *previous,
                                    Pb__ShardManifest *next, Publication *outcome, Error *error);
// The same, and tries once to write the hint. One that lags does no harm: Lance probes upward from
// it, and a vacuum advances it before it deletes the manifest that it names.
MUST_USE bool shard_manifest_publish(Store *store, const ShardManifest *previous,
                                     Pb__ShardManifest *next, Publication *outcome, Error *error);

// A power cut may bring back the hint from before. `optional` is that of a StoreRequest.
bool shard_hint_write(Store *store, Shard shard, uint64_t version, bool optional, Error *error);
// `version` is 0 if the hint is missing or is not one.
MUST_USE bool shard_hint_read(Store *store, Shard shard, uint64_t *version, Error *error);
