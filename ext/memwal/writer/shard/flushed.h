// What a flush reports of each SSTable that it has published.
#pragma once

#include "memwal/layout.h"
#include "memwal/sstable/measure.h"

typedef struct {
    ShardId shard;
    uint64_t generation;
    ShardKey path;
    Measurement sizes;
} FlushedSstable;
