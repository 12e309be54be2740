// Notices that a shard manifest is no longer the latest, in one round of requests and without a
// listing. Versions are dense and old ones are deleted oldest first, so it is the latest while its
// successor is absent and it is itself still there.
#pragma once

#include "memwal/shard/manifest.h"

enum {
    SHARD_WATCH_REQUESTS = 2
};

typedef struct {
    uint64_t version; // 0 watches nothing, and never holds
    StoreInfo info;   // tells it from a file of the same name in a shard that was made again
} ShardWatch;

static inline ShardWatch shard_watch_of(const ShardManifest *manifest) {
    return (ShardWatch){manifest->message ? manifest->version : 0, manifest->info};
}

// Fills SHARD_WATCH_REQUESTS requests, which need no freeing, and as many keys for them.
void shard_watch_ask(Shard shard, ShardWatch watch, ShardKey *keys, StoreRequest *requests);
// False also where the requests failed.
bool shard_watch_holds(ShardWatch watch, const StoreRequest *requests);
// Both of those, for one shard.
bool shard_watch_check(Store *store, Shard shard, ShardWatch watch);

// A shard is as it was while its next position is free and its manifest is the latest.
typedef struct {
    Shard shard;
    ShardWatch watch;
    uint64_t wal_end;
    size_t item;    // the caller's
    bool is_backup; // no writer has claimed it since a backup
    bool has_moved; // the answer; true also where a request failed
} ShardLook;

typedef VECTOR(ShardLook) ShardLooks;

// Asks about many shards in one round of requests. Those of a backup fit together only between its
// calls, so for them it first does backup_check_finished, and each that was read needs a look.
MUST_USE bool shard_looks_run(Store *store, const ShardLooks *looks, Error *error);

typedef enum {
    LINEAGE_SAME,     // the watched manifest is still there, and this is it or a successor
    LINEAGE_UNKNOWN,  // it has gone, as old manifests may
    LINEAGE_REPLACED, // the shard was deleted or made again
} Lineage;

// As shard_manifest_read for the latest version. It lists them only if the shard has moved far on.
MUST_USE bool shard_watch_latest(Store *store, Shard shard, ShardWatch watch, Arena *arena,
                                 ShardManifest *manifest, Lineage *lineage, Error *error);
