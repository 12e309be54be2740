// The generation that our WAL entries name. On replay, Lance skips an entry whose generation is
// below the manifest's, refuses one whose generation is below that of an entry before it, and never
// splits a generation. It may split untagged entries anywhere, and flush them under any number.
#pragma once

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
