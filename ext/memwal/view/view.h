// One state of a table: a version of its base, and the SSTables and unflushed rows of its shards.
// It claims nothing, and stays the same while others write, flush, compact and vacuum. merge.h
// gives its rows.
#pragma once

#include "memwal/view/cache.h"
#include "table/draft/draft.h"

typedef enum {
    VIEW_MERGED,    // the newest row of each key
    VIEW_FLUSHED,   // the same without the WAL
    VIEW_BASE,      // the base table alone
    VIEW_PHYSICAL,  // every row, replaced ones and tombstones too
    VIEW_UNFLUSHED, // the newest row of each key in the WAL alone
    VIEW_KINDS
} ViewKind;

// The parts of a table that a kind of view shows.
typedef struct {
    bool wal, sstables, base;
} ViewParts;

static inline ViewParts view_parts(ViewKind kind) {
    return (ViewParts){.wal = kind != VIEW_BASE && kind != VIEW_FLUSHED,
                       .sstables = kind != VIEW_BASE && kind != VIEW_UNFLUSHED,
                       .base = kind != VIEW_UNFLUSHED};
}

typedef VECTOR(size_t) ShardIndexes;

typedef struct {
    ViewKind kind; // a merged one has the parts of every other
    ViewCache *cache;
    const BaseTable *base;
    KeySet shard_ids;
    VECTOR(ShardRows) shards; // by their numbers in `shard_ids`
    ShardIndexes strays;      // the shards that no key is routed to, and that may hold any
    bool is_partial;          // only the shards of some keys were read
    uint64_t transaction_revision;
    Draft *draft; // held; NULL, or the open transaction of a table without MemWAL
} View;

// Opens the version that `at` names, or the latest. With `keys` it may read only the shards that
// can hold them. `*cache` is NULL or left by an earlier call for this store, and the caller
// releases it in the end. The caller closes the view whatever the outcome.
MUST_USE bool view_open(View *view, Store *store, const char *at, ViewKind kind,
                        const KeyList *keys, ViewCache **cache, Error *error);
void view_close(View *view);

// False where the table's key has changed since the list was made. Only view_open takes such keys.
bool view_fits_keys(const View *view, const KeyList *keys);

// Replaces `shards` with those that may hold the keys, or with all for NULL.
MUST_USE bool view_select(View *view, const KeyList *keys, ShardIndexes *shards, Error *error);
// Whether all of those were read.
MUST_USE bool view_covers(View *view, const KeyList *keys, bool *covers, Error *error);

// NULL for a shard that did not exist.
const ShardRows *view_find_shard(const View *view, ShardId id);
// Adds the shard, unread, unless the view has it.
MUST_USE bool view_add_shard(View *view, ShardId id, size_t *index, Error *error);

// Whether two views of one kind certainly have the same committed rows.
bool view_is_same(const View *view, const View *other);

// To lay an open transaction over the view, call the first and then the second for each shard with
// rows, in the schema of WAL entries. While the revision stays the same, batches must only grow.
void view_start_transaction(View *view, uint64_t revision);
MUST_USE bool view_add_transaction(View *view, ShardId shard, const Batch *rows, Error *error);
// Once those rows are committed, makes them a part of the view's WAL.
MUST_USE bool view_keep_transaction(View *view, Error *error);

// For view.c, from load.c. The first adds the shards that storage has and the view lacks, unread.
MUST_USE bool view_list_shards(View *view, Error *error);
// Reads these, which ascend. Unless they are all that it has, the view is partial.
MUST_USE bool view_load_shards(View *view, const ShardIndexes *shards, Error *error);
