// What a shard's WAL holds, without decoding its rows.
#pragma once

#include "memwal/read_ahead.h"
#include "memwal/shard/manifest.h"

typedef struct {
    bool exists; // false when it was cleaned up since the listing
    bool has_epoch;
    uint64_t writer_epoch;
    bool fence; // it has no batches, which is all that Lance goes by
    uint64_t row_count;
} WalSummary;

MUST_USE bool wal_summarize(Bytes entry, WalSummary *summary, Error *error);

// The entries of one shard, as one listing found them. A zeroed WalListing is empty.
typedef struct {
    Store *store;
    Shard shard;
    const NumberedFile *entries; // by rising position
    size_t count;
    Buffer entry_memory;
    ReadAhead reads;
    Buffer rows_at_end; // uint64_t: item i is the number of rows in the last i + 1 entries
} WalListing;

// Takes the WAL of `manifests[item]`, listing ahead those of the manifests that follow. It has the
// entries' sizes and times if `details` is set, and always on an object store.
MUST_USE bool wal_listing_load(WalListing *wal, ReadAhead *listings, Store *store,
                               const ShardManifest *manifests, size_t item, size_t count,
                               bool details, Error *error);
void wal_listing_free(WalListing *wal);

MUST_USE bool wal_listing_summary(WalListing *wal, size_t entry, WalSummary *summary, Error *error);
// The rows of every entry above `position`.
MUST_USE bool wal_listing_rows_after(WalListing *wal, uint64_t position, uint64_t *rows,
                                     Error *error);
