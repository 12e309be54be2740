// Merges the pending SSTables of a table's shards into its base table, in passes of one commit
// each. It claims no shard. A pass goes through these steps:
//
//     backlog    which SSTables are pending, and which of them fit the pass
//     overlap    that no key lies in two shards
//     winners    the newest row of each key, which goes into new data files
//     base_scan  the base rows that those keys replace or delete
//     update     the commit, with the marks raised
#pragma once

#include "memwal/layout.h"
#include "table/snapshot.h"

typedef struct {
    uint64_t max_bytes;       // of memory, roughly
    const ShardId *only;      // NULL for every shard
    const ShardId *preferred; // whose row wins where a key lies in two shards; NULL to refuse that
    bool accept_gap;          // go on although generations are missing or hidden
    bool no_catalog;          // as for commit_check
    bool show_values;         // an error may quote a key
} CompactRequest;

typedef struct {
    uint64_t version; // of the last pass, or the latest if there was nothing to do
    uint64_t passes;
    uint64_t sstables;
    uint64_t rows_written;
    uint64_t rows_removed; // of the base table: replaced or deleted
} CompactResult;

// Drains what was pending when it began. After a failure, `result` tells of the passes that stand.
MUST_USE bool compact(Store *store, const CompactRequest *request, CompactResult *result,
                      Error *error);

typedef struct {
    uint64_t sstables;
    uint64_t bytes; // that their rows and keys take in memory
} CompactWork;

// What a compaction would take. It fails where that would, for a gap or for hidden rows. Without
// MemWAL it reads nothing.
MUST_USE bool compact_measure(Snapshot *snapshot, CompactWork *work, Error *error);
