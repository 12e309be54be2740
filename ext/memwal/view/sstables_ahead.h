// Where each request is a round trip, reads the files of the next few SSTables in one batch.
#pragma once

#include "memwal/view/shard_rows.h"
#include "store/read_ahead.h"

// A zeroed one is ready. It stays in place, and serves one pass over one list.
typedef struct {
    ReadAhead files;
    size_t end; // of the places that have been read ahead
} SstablesAhead;

// Call before the open SSTable at `place` is read, for these keys or else whole.
MUST_USE bool sstables_ahead_reach(SstablesAhead *ahead, const PendingSstables *sstables,
                                   size_t place, const KeyList *keys, Error *error);

static inline void sstables_ahead_free(SstablesAhead *ahead) {
    if (!ahead->end)
        return;
    read_ahead_free(&ahead->files);
    ahead->end = 0;
}
