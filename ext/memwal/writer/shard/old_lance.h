// Whether a shard is written by a release of Lance from before 14, which knows nothing of the
// generation that an entry names.
#pragma once

#include "memwal/shard/manifest.h"
#include "memwal/wal/memtable.h"

// The newest sign decides: in the unflushed entries, or else in the last SSTable.
MUST_USE bool old_lance_writes(Store *store, const ShardManifest *manifest,
                               const MemTable *unflushed, bool *writes, Error *error);

// Adds that fact to the schema of an SSTable of ours, which would otherwise hide the older signs.
MUST_USE bool old_lance_note(Schema *schema, Arena *arena, Error *error);
