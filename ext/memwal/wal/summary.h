// What a shard's WAL holds, without decoding its rows.
#pragma once

#include "memwal/wal/entry.h"
#include "memwal/wal/fetch.h"

// The entries of one shard, as one listing found them. A zeroed WalListing is empty.
typedef struct {
    Store *store;
    Shard shard;
    NumberedFiles entries; // by rising position
    Prefetch reads;
    VECTOR(uint64_t) rows_at_end; // item i is the number of rows in the last i + 1 entries
} WalListing;

// Takes the WAL of `manifests[item]`, listing ahead those of the manifests that follow. It has the
// entries' sizes and times if `details` is set, and wherever they cost nothing.
MUST_USE bool wal_listing_load(WalListing *wal, Prefetch *listings, Store *store,
                               const ShardManifest *manifests, size_t item, size_t count,
                               bool details, Error *error);
void wal_listing_free(WalListing *wal);

// Clears `exists`, and zeroes the entry, if it was deleted since the listing.
MUST_USE bool wal_listing_entry(WalListing *wal, size_t item, bool *exists, WalEntry *entry,
                                Error *error);
// The rows of every entry above `position`.
MUST_USE bool wal_listing_rows_after(WalListing *wal, uint64_t position, uint64_t *rows,
                                     Error *error);
