// The generation that our WAL entries name. On replay, Lance skips an entry whose generation is
// below the manifest's, refuses one whose generation is below that of an entry before it, and never
// splits a generation. It may split untagged entries anywhere, and flush them under any number.
#pragma once

#include "memwal/shard/manifest.h"
#include "memwal/wal/memtable.h"
#include "memwal/writer/rules.h"

typedef struct {
    uint64_t generation;    // 0 while our entries name none
    uint64_t rows, batches; // that bear it, at most
} EntryTag;

// For entries that follow `unflushed`, where the manifest's next SSTable has that generation.
EntryTag entry_tag_first(bool beside_old_lance, uint64_t generation, const MemTable *unflushed);

// Whether Lance could come to skip rows unless `unflushed` is flushed before the next entry.
bool entry_tag_needs_flush(bool beside_old_lance, uint64_t generation, const MemTable *unflushed);

// Moves on to the next generation if a batch of so many rows would overfill a MemTable of Lance's.
void entry_tag_make_room(EntryTag *tag, const WriteRules *rules, size_t row_count);
// Moves on to that generation, unless it is there already or names none.
void entry_tag_raise(EntryTag *tag, uint64_t generation);

// Whether a release of Lance from before 14, which knows nothing of tags, writes the shard. The
// newest sign decides: in the unflushed entries, or else in the last SSTable.
MUST_USE bool old_lance_writes(Store *store, const ShardManifest *manifest,
                               const MemTable *unflushed, bool *writes, Error *error);
// Adds that fact to the schema of an SSTable of ours, which would otherwise hide the older signs.
MUST_USE bool old_lance_note(Schema *schema, Arena *arena, Error *error);
