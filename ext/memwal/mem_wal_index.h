// What a version of the base table says about its shards.
#pragma once

#include "memwal/layout.h"
#include "table/snapshot.h"

typedef struct {
    ShardId shard;
    uint64_t generation;
} CompactionMark;

typedef struct {
    const Pb__MemWalDetails *details; // NULL when MemWAL is off
    MemWalDirectory directory;
    CompactionMark *marks; // by shard
    size_t mark_count;
} MemWalIndex;

// The index lives as long as the manifest.
MUST_USE bool mem_wal_index_read(Manifest *manifest, MemWalIndex *index, Error *error);
MUST_USE bool mem_wal_index_from_details(const Pb__MemWalDetails *details, Arena *arena,
                                         MemWalIndex *index, Error *error);

// The same from a snapshot, and ERROR_NO_MEM_WAL unless MemWAL is on.
MUST_USE bool mem_wal_require(Snapshot *snapshot, MemWalIndex *index, Error *error);

// The time in milliseconds by which the version's marks were what they are. Each compaction renews
// it, and so may an index build, but no clone does. It is far ahead where nothing says.
MUST_USE bool mem_wal_marks_since(Manifest *manifest, __int128 *time, Error *error);

// The last generation that was merged into the base table, or NULL if none was.
const uint64_t *mem_wal_compacted_generation(const MemWalIndex *index, ShardId shard);
// The same, with 0 for none.
static inline uint64_t mem_wal_mark(const MemWalIndex *index, ShardId shard) {
    const uint64_t *mark = mem_wal_compacted_generation(index, shard);
    return mark ? *mark : 0;
}

// Whether Lance's writers keep up the index of this name, if it is of a kind that they can.
bool mem_wal_maintains(const Pb__MemWalDetails *details, const char *name);
// True if `index` may be a vector index, and Lance's writers build it in each SSTable.
bool mem_wal_maintains_vector_index(const Pb__MemWalDetails *details, const Pb__Index *index);
