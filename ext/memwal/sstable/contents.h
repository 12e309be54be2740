// What an SSTable's own directory says about it. A directory that is gone is no error: whoever
// compacts an SSTable may delete it while its entry is still listed.
#pragma once

#include "memwal/shard/manifest.h"
#include "store/prefetch.h"
#include "table/fragments.h"

typedef struct {
    const ShardManifest *manifest;
    const Pb__Sstable *entry;
} ShardSstable;

typedef struct {
    Count physical_rows;
    Count live_rows;
    bool is_ours; // this library flushed it, in any release
    bool has_time;
    Instant flushed_at; // by its writer's clock
    Instant stored_at;  // by the store's, which a copy renews
} SstableCommit;

// Answers for one list of SSTables, in the list's order. Zeroed, it is ready for a new list.
typedef struct {
    Prefetch listings;
    Prefetch manifests[2]; // under V2 and V1 names
    size_t commit_item;    // one more than the item whose outcome follows
    SstableCommit commit;
    Error commit_error;
} SstableContents;

void sstable_contents_free(SstableContents *contents);

MUST_USE bool sstable_disk_bytes(SstableContents *contents, Store *store, const ShardSstable *list,
                                 size_t item, size_t count, Count *bytes, Error *error);
MUST_USE bool sstable_commit(SstableContents *contents, Store *store, const ShardSstable *list,
                             size_t item, size_t count, SstableCommit *commit, Error *error);
