// One state of a table: a version of its base, and the SSTables and unflushed rows of its shards.
// It claims nothing, and stays the same while others flush, compact and vacuum. merge.h gives its
// rows.
#pragma once

#include "memwal/view/cache.h"

typedef enum {
    VIEW_MERGED,    // the newest row of each key
    VIEW_FLUSHED,   // the same without the WAL
    VIEW_BASE,      // the base table alone
    VIEW_PHYSICAL,  // every row, replaced ones and tombstones too
    VIEW_UNFLUSHED, // the newest row of each key in the WAL alone
} ViewKind;

typedef VECTOR(size_t) ShardIndexes;

typedef struct {
    ViewKind kind;
    ViewCache *cache;
    const BaseTable *base;
    KeySet shard_ids;
    VECTOR(ShardRows) shards; // by their numbers in `shard_ids`
    ShardIndexes strays;      // the shards that no key is routed to, and that may hold any
    size_t wal_bytes;
    uint64_t transaction_revision;
} View;

// Opens the version that `at` names, or the latest. With `keys` it reads only the shards that may
// hold them. `*cache` is NULL or left by an earlier call for this store, and the caller releases it
// in the end. The caller closes the view whatever the outcome.
MUST_USE bool view_open(View *view, Store *store, const char *at, ViewKind kind,
                        const KeyList *keys, ViewCache **cache, Error *error);
void view_close(View *view);

// False where the table's key has changed since the list was made. Only view_open takes such keys.
bool view_fits_keys(const View *view, const KeyList *keys);

// Replaces `shards` with those that may hold the keys, or with all for NULL. If one of them has not
// been read, it reads all that remain, so that the view grows no further apart in time.
MUST_USE bool view_select(View *view, const KeyList *keys, ShardIndexes *shards, Error *error);

// NULL for a shard that did not exist.
const ShardRows *view_find_shard(const View *view, ShardId id);

// To lay an open transaction over the view, call the first and then the second for each shard with
// rows, in the schema of WAL entries. While the revision stays the same, batches must only grow.
// No merge of the view may be under way.
void view_start_transaction(View *view, uint64_t revision);
MUST_USE bool view_add_transaction(View *view, ShardId shard, const Batch *rows, Error *error);
