// The generation that our WAL entries name. On replay, Lance skips an entry whose generation is
// below the manifest's, refuses one whose generation is below that of an entry before it, and never
// splits a generation. It may split untagged entries anywhere, and flush them under any number.
#pragma once

#include "memwal/shard/manifest.h"
#include "memwal/wal/memtable.h"
#include "memwal/writer/rules.h"

// The generation that is open behind `unflushed`, where the manifest's next SSTable has
// `generation`: the highest that any of them names.
uint64_t entry_tag_open(uint64_t generation, const MemTable *unflushed);

// For an entry of so many rows that follows `unflushed`: the open generation, the next if that
// would overfill a MemTable of Lance's, or 0 for none.
uint64_t entry_tag_next(bool beside_old_lance, uint64_t generation, const MemTable *unflushed,
                        const WriteRules *rules, size_t row_count);

// Whether Lance could come to skip rows unless `unflushed` is flushed before the next entry.
bool entry_tag_needs_flush(bool beside_old_lance, uint64_t generation, const MemTable *unflushed);

// Whether Lance 13 writes to the shard, which cannot read tags and splits generations anywhere.
// The newest sign decides: in the unflushed entries, in the manifest, or else in the last SSTable.
// Whoever publishes a manifest that would hide the sign notes the answer in it.
MUST_USE bool old_lance_writes(Store *store, const ShardManifest *manifest,
                               const MemTable *unflushed, bool *writes, Error *error);

static inline void old_lance_note(Pb__ShardManifest *next, bool writes) {
    next->has_beside_old_lance = true;
    next->beside_old_lance = writes;
}
