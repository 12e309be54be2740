// A quick way to decode shard manifests. Their entries are most of the work of a scan over many
// shards, and protobuf-c takes several times as long over each as reading its five fields does.
#pragma once

#include "mem_wal.pb-c.h"
#include "util/arena.h"

// Gives what message_decode gives for a ShardManifest, unknown fields included.
MUST_USE Pb__ShardManifest *shard_entries_decode(Bytes bytes, Arena *arena, Error *error);
