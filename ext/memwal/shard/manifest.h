// Finds a table's shards and reads their manifests. The latest manifest is found by listing: the
// hint may be stale or wrong, and old versions may have been deleted.
#pragma once

#include "mem_wal.pb-c.h"
#include "memwal/layout.h"
#include "store/store.h"
#include "util/vector.h"

enum {
    SHARD_ACTIVE = 0,
    SHARD_SEALED = 1
};

// Versions start at 1, which leaves 0 to ask for the latest.
#define SHARD_MANIFEST_LATEST ((uint64_t)0)

typedef VECTOR(Shard) ShardList;

// Replaces the content of `shards` with a Shard for each directory that is named like a shard,
// in rising order. One that turns out to have no manifest is not a shard yet.
MUST_USE bool shard_list(Store *store, MemWalDirectory directory, ShardList *shards, Error *error);
// The same from a listing of that directory.
MUST_USE bool shards_in(const StoreListing *listing, MemWalDirectory directory, ShardList *shards,
                        Error *error);

// Calls `task` for each, side by side as store/turns.h has it.
MUST_USE bool shards_run_tasks(Store *store, const ShardList *shards,
                               bool (*task)(void *context, Shard shard, Error *error),
                               void *context, Error *error);

// A manifest or a WAL entry.
typedef struct {
    uint64_t number; // its version or position
    StoreInfo info;  // only from a listing with details
} NumberedFile;

typedef VECTOR(NumberedFile) NumberedFiles;

// Replaces the content of `files` with the entries, in rising order.
MUST_USE bool shard_list_wal(Store *store, Shard shard, NumberedFiles *files, Error *error);
// The same from a listing of the directory, for callers that batch requests or want details.
MUST_USE bool shard_manifests_in(const StoreListing *listing, NumberedFiles *files, Error *error);
MUST_USE bool wal_entries_in(const StoreListing *listing, NumberedFiles *files, Error *error);

typedef struct {
    Shard shard;                // its id is from the directory's name, which is what Lance goes by
    uint64_t version;           // 0 when the latest was asked for and the shard has none
    Pb__ShardManifest *message; // NULL when there is no such manifest; keeps unknown fields
    StoreInfo info;
} ShardManifest;

// Decodes and validates the content of the manifest file of that version, or returns NULL.
MUST_USE Pb__ShardManifest *shard_manifest_decode(Bytes bytes, uint64_t version, Arena *arena,
                                                  Error *error);

// Reads one version, or SHARD_MANIFEST_LATEST. A manifest that does not exist is no error: its
// `message` is NULL. A damaged latest manifest is one, and `version` then says which it is.
MUST_USE bool shard_manifest_read(Store *store, Shard shard, uint64_t version, Arena *arena,
                                  ShardManifest *manifest, Error *error);

typedef struct {
    ShardManifest manifest; // the caller sets `shard` and `version`
    Error error;            // kind ERROR_NONE on success
} ShardManifestRead;

// The same for many at once, each with its own outcome, in two rounds of store requests for as many
// as the store takes at once.
void shard_manifests_read(Store *store, ShardManifestRead *reads, size_t count, Arena *arena);
