// The account of a shard's generations, and its SSTables that still wait for compaction.
#pragma once

#include "mem_wal.pb-c.h"
#include "util/error.h"

// The generations from `first` to `last` are not listed. There are none if `first` is 0.
typedef struct {
    uint64_t first, last;
} GenerationGap;

// A mark hides every generation up to it. So one above `last` would hide later flushes, and raising
// one over a gap would lose the gap's rows without a trace.
typedef struct {
    uint64_t last;      // that was ever flushed
    bool is_ordered;    // the listed ones rise from 1 or above, and do not pass `last`
    uint64_t misplaced; // otherwise, the highest that does not
    GenerationGap gap;  // the highest, whatever the mark
    // A backup publishes its new base table just before its shards. Until a writer claims such a
    // shard, a mark above `last` hides only rows that the base table has.
    bool is_backup;
} Generations;

// False for NULL.
static inline bool shard_is_untouched_backup(const Pb__ShardManifest *manifest) {
    return manifest && manifest->has_backed_up_epoch &&
           manifest->backed_up_epoch == manifest->writer_epoch;
}

Generations generations_of(const Pb__ShardManifest *manifest);
// The gap before an entry of the list, or after the last one if `index` is their count.
GenerationGap generation_gap_before(const Pb__ShardManifest *manifest, size_t index);
// The part of a gap that a mark does not cover, whose rows are missing. The mark is 0 if none.
GenerationGap generation_gap_above(GenerationGap gap, uint64_t mark);

typedef struct {
    uint64_t total;
    bool known; // false when there are entries and none records this size
} SizeSum;

typedef struct {
    size_t sstables;
    size_t unmeasured; // without in_memory_bytes or physical_rows; a table may have no key
    SizeSum in_memory_bytes;
    SizeSum physical_rows;
    SizeSum primary_key_bytes;
} ShardBacklog;

// `mark` is the shard's compacted generation, or NULL if it has none.
static inline bool sstable_is_compacted(const Pb__Sstable *entry, const uint64_t *mark) {
    return mark && entry->generation <= *mark;
}

MUST_USE bool shard_backlog(const Pb__ShardManifest *manifest, const uint64_t *mark,
                            ShardBacklog *backlog, Error *error);
