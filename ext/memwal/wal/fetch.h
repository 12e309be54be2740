// Fetches the bytes of WAL entries, several at once where a store gains from that.
#pragma once

#include "memwal/shard/manifest.h"
#include "store/prefetch.h"

// A list of `count` entries: those of `listed`, or the one at `first` in each of `shards`, or else
// those from `first` on.
typedef struct {
    Store *store;
    size_t count;
    Shard shard;
    uint64_t first;
    const NumberedFile *listed;
    const Shard *shards;
} WalRun;

// As prefetch_get and prefetch_get_or_absent.
MUST_USE StoreRequest *wal_fetch(Prefetch *reads, const WalRun *run, size_t item, Error *error);
MUST_USE StoreRequest *wal_fetch_or_absent(Prefetch *reads, const WalRun *run, size_t item,
                                           Error *error);

MUST_USE bool wal_fetch_one(Store *store, Shard shard, uint64_t position, Buffer *bytes,
                            Error *error);

// The entries above a shard's cursor, as one listing found them. A zeroed one is at its end.
typedef struct {
    NumberedFiles listed;
    WalRun run;
    size_t given;
    Prefetch reads;
} EntryReader;

MUST_USE bool entry_reader_start(EntryReader *reader, Store *store, const ShardManifest *manifest,
                                 Error *error);
// `*read` is NULL at the end. Otherwise its outcome, good or bad, is in its `error`.
MUST_USE bool entry_reader_next(EntryReader *reader, uint64_t *position, const StoreRequest **read,
                                Error *error);
void entry_reader_free(EntryReader *reader);
