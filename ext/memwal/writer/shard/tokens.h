// A flush among several writers notes in the manifest which entries it took at the last positions
// up to the cursor. Their tokens are random, since two commits can have the same rows.
#pragma once

#include "mem_wal.pb-c.h"
#include "memwal/wal/memtable.h"

// For a manifest that raises the cursor of `previous` over entries of `rows`.
MUST_USE bool flushed_tokens_write(Pb__ShardManifest *next, const Pb__ShardManifest *previous,
                                   const MemTable *rows, Arena *arena, Error *error);

// The token of the entry at a position up to the cursor, or 0 if the manifest does not say.
uint64_t flushed_token(const Pb__ShardManifest *manifest, uint64_t position);

// The cursor, less the cuts that end there. Entries up to `foreign_end` may have rows and no token.
uint64_t flushed_rows_end(const Pb__ShardManifest *manifest, uint64_t foreign_end);
