// A reader of several busy shards passes over the tombstones that it finds last, since it may not
// have seen the rows that moved. That keeps such a row under its old key, unless another has taken
// the key since: then the shards must be read once more.
#pragma once

#include "columnar/key_set.h"
#include "memwal/wal/entry.h"
#include "store/store.h"

enum {
    ROUNDS_FOR_STILLNESS = 3 // after which a reader takes what is new as late
};

// Follows the late entries of one shard. A zeroed one is ready.
typedef struct {
    KeySet vacated; // the keys that moves have left
    bool is_retaken;
    Buffer key;
} LateMoves;

// The entry's rows are the batches of `rows` from `first` on.
MUST_USE bool late_moves_note(LateMoves *late, const WalEntry *entry, const MemTable *rows,
                              size_t first, Error *error);
void late_moves_free(LateMoves *late);

// For a reader that has run out of rounds. It returns false.
bool fail_as_restless(const Store *store, Error *error);
