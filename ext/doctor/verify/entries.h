// The WAL entries of one shard, read one by one from a listing, in either direction.
#pragma once

#include "memwal/shard/manifest.h"
#include "store/prefetch.h"

// A zeroed one is at its end.
typedef struct {
    Store *store;
    Shard shard;
    NumberedFiles listed;
    size_t first_unflushed; // its place in `listed`
    bool flushed;           // it gives those up to the cursor, newest first, and not those above it
    size_t given;
    Prefetch reads;
} EntryReader;

// `reader` is zeroed or was in use before.
MUST_USE bool entry_reader_start(EntryReader *reader, Store *store, const ShardManifest *manifest,
                                 bool flushed, Error *error);
// `*read` is NULL at the end. Otherwise its outcome, good or bad, is in its `error`.
MUST_USE bool entry_reader_next(EntryReader *reader, uint64_t *position, const StoreRequest **read,
                                Error *error);
void entry_reader_free(EntryReader *reader);
