// The SSTables of a shard that still wait for compaction.
#pragma once

#include "mem_wal.pb-c.h"
#include "util/error.h"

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
