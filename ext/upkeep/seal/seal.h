// Closes a MemWAL's shards to every writer, and opens them again.
#pragma once

#include "memwal/mem_wal_index.h"
#include "memwal/shard/our_seal.h"

// Afterwards no writer, ours or Lance's, gets a row acknowledged in a shard that exists or that the
// sharding could name. Only identity and manual sharding leave room for new ones.
MUST_USE bool shards_seal(Store *store, const MemWalIndex *index, Error *error);
// Only those that we have sealed.
MUST_USE bool shards_unseal(Store *store, MemWalDirectory directory, Error *error);

typedef struct {
    ShardManifest manifest;
    uint64_t wal_end;
    uint64_t unflushed_rows;
} ShardStock;

// What each shard held at some moment of the call. Zeroed, it is empty.
typedef struct {
    VECTOR(ShardStock) shards;
    uint64_t unflushed_rows;
    ShardKey unlisted; // a directory with SSTables and no manifest, or empty
    Arena memory;
} Stock;

// Replaces the content of `stock`, which the caller frees whatever the outcome.
MUST_USE bool stock_take(Stock *stock, Store *store, MemWalDirectory directory, Error *error);
void stock_free(Stock *stock);
