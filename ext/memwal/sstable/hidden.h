// A clone inherits its source's compaction marks, but not its shards. Lance's writer counts a new
// shard's generations from 1 all the same, so its first SSTables pass for compacted and are not.
#pragma once

#include "memwal/mem_wal_index.h"
#include "memwal/shard/manifest.h"

// What a table inherited. Zeroed, it has yet to be read.
typedef struct {
    bool is_read;
    Manifest first;
    // Without marks, unless the table is a clone that still has its first version.
    MemWalIndex index;
} Inheritance;

void inheritance_free(Inheritance *inheritance);

// Fails with ERROR_HIDDEN_ROWS if the shard lists such an SSTable. `mark` is the latest version's.
// It reads storage only if the shard lists an SSTable that is not above that.
MUST_USE bool sstables_check_none_hidden(Inheritance *inheritance, Store *store,
                                         const ShardManifest *manifest, uint64_t mark,
                                         Error *error);
