// The steps that verify the shards.
#pragma once

#include "doctor/verify/context.h"
#include "doctor/verify/entries.h"

// Decodes one pending SSTable and checks its recorded sizes. A shard's come newest first, with one
// reader of its flushed entries.
MUST_USE bool verify_sstable(VerifyContext *context, const ShardManifest *manifest,
                             const Pb__Sstable *entry, EntryReader *flushed, Error *error);

// Decodes the unflushed entries, and looks for gaps among them.
MUST_USE bool verify_wal(VerifyContext *context, const ShardManifest *manifest, Error *error);
