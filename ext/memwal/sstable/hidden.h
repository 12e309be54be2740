// A clone inherits its source's compaction marks, but not its shards. Lance's writer counts a new
// shard's generations from 1 all the same, so its first SSTables pass for compacted and are not.
// The same happens where a shard's directory was taken away.
#pragma once

#include "memwal/mem_wal_index.h"
#include "memwal/shard/manifest.h"
#include "memwal/sstable/receipt.h"

// The oldest marks that a table still shows. Zeroed, they have yet to be read.
typedef struct {
    bool is_read;
    Manifest oldest;
    MemWalIndex index;
    bool is_clone; // that version made the table, and it has marks
} Inheritance;

void inheritance_free(Inheritance *inheritance);

typedef struct {
    Inheritance *inheritance;
    Manifest *latest;
    const ShardManifest *shard;
    uint64_t mark; // the latest version's
    // For a reader, which deletes nothing: it asks less, to save requests.
    bool is_quick;
} HiddenSearch;

// Fails with ERROR_HIDDEN_ROWS if the shard lists such an SSTable. Otherwise `*unproved` is NULL,
// or the SSTable of which nothing shows any longer whether it is one.
MUST_USE bool sstables_check_none_hidden(const HiddenSearch *search, const Pb__Sstable **unproved,
                                         Error *error);

// Leaves a file in the shard by which it counts as hiding SSTables from now on. This comes before a
// compaction that goes on regardless, which changes what the versions show.
MUST_USE bool shard_note_hidden(Store *store, Shard shard, Error *error);
ShardKey shard_hidden_note_key(Shard shard);

// Adds those of generation 1 and the newest compacted SSTable that have no receipt. They may get
// one if none is hidden or unproved.
MUST_USE bool sstables_want_receipts(const HiddenSearch *search, Arena *arena,
                                     ReceiptList *receipts, Error *error);

// The newest SSTable that the shard lists at or below `mark`, or NULL.
const Pb__Sstable *sstable_listed_up_to(const ShardManifest *shard, uint64_t mark);
