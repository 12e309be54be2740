// Shard ids, and the names of everything under _mem_wal. Keys are relative to the table's root.
#pragma once

#include "schema.pb-c.h"
#include "util/arena.h"

#define MEM_WAL_DIRECTORY "_mem_wal"
#define SHARD_MANIFEST_DIRECTORY "manifest"
#define SHARD_WAL_DIRECTORY "wal"
#define SHARD_HINT_NAME "version_hint.json"

typedef struct {
    uint8_t bytes[16];
} ShardId;

// Names are returned by value. `shard_key(id).text` lasts to the end of its statement.
typedef struct {
    char text[37];
} ShardIdText;

typedef struct {
    char text[128];
} ShardKey;

// The order of the ids' text.
static inline int shard_id_compare(ShardId a, ShardId b) {
    return memcmp(a.bytes, b.bytes, sizeof a.bytes);
}

static inline bool shard_id_equal(ShardId a, ShardId b) {
    return shard_id_compare(a, b) == 0;
}

ShardIdText shard_id_format(ShardId id);
// A hyphenated UUID in either case.
MUST_USE bool shard_id_parse(Bytes text, ShardId *id);
// False for NULL, and for any length but 16 bytes.
MUST_USE bool shard_id_from_message(const Pb__Uuid *message, ShardId *id);

ShardKey shard_key(ShardId shard);
ShardKey shard_manifest_directory_key(ShardId shard);
ShardKey shard_manifest_key(ShardId shard, uint64_t version);
ShardKey shard_hint_key(ShardId shard);
ShardKey wal_directory_key(ShardId shard);
ShardKey wal_entry_key(ShardId shard, uint64_t position);

// A name for a new SSTable's directory: the `path` of its entry.
ShardKey sstable_directory_name(uint32_t random, uint64_t generation);
// The key of the directory that an entry's `path` names, or NULL with the error set. A path that
// is not one plain name inside the shard's directory is refused.
MUST_USE const char *sstable_directory_key(ShardId shard, const char *path, Arena *arena,
                                           Error *error);

// Each accepts only a whole name as Lance spells it, so temporary and stray files never match.
MUST_USE bool shard_directory_name_parse(const char *name, ShardId *shard);
MUST_USE bool shard_manifest_name_parse(const char *name, uint64_t *version);
MUST_USE bool wal_entry_name_parse(const char *name, uint64_t *position);
MUST_USE bool sstable_directory_name_parse(const char *name, uint64_t *generation);
