// Shard ids, and the names of everything in a MemWAL directory. Keys are relative to the table's
// root.
#pragma once

#include "mem_wal.pb-c.h"
#include "util/arena.h"
#include "util/limits.h"

#define SHARD_MANIFEST_DIRECTORY "manifest"
#define SHARD_WAL_DIRECTORY "wal"
#define SHARD_HINT_NAME "version_hint.json"

// Where a table keeps its shards: `_mem_wal`, or `_{dir_id}_mem_wal` when its MemWAL index has a
// directory id, as those that Lance 15 creates do.
typedef struct {
    char name[LIMIT_MEM_WAL_DIR_ID_BYTES + sizeof "__mem_wal"];
} MemWalDirectory;

bool mem_wal_directory_has_id(const MemWalDirectory *directory);

typedef struct {
    uint8_t bytes[16];
} ShardId;

typedef struct {
    MemWalDirectory directory;
    ShardId id;
} Shard;

// Names are returned by value. `shard_key(shard).text` lasts to the end of its statement.
typedef struct {
    char text[37];
} ShardIdText;

typedef struct {
    char text[192];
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
// The message borrows the id.
Pb__Uuid shard_id_to_message(const ShardId *id);

MUST_USE bool mem_wal_directory(const Pb__MemWalDetails *details, MemWalDirectory *directory,
                                Error *error);

ShardKey shard_key(Shard shard);
ShardKey shard_manifest_directory_key(Shard shard);
ShardKey shard_manifest_key(Shard shard, uint64_t version);
ShardKey shard_hint_key(Shard shard);
ShardKey wal_directory_key(Shard shard);
ShardKey wal_entry_key(Shard shard, uint64_t position);

// A name for a new SSTable's directory: the `path` of its entry.
ShardKey sstable_directory_name(uint32_t random, uint64_t generation);
// The key of the directory that an entry's `path` names, or NULL with the error set. A path that
// is not one plain name inside the shard's directory is refused.
MUST_USE const char *sstable_directory_key(Shard shard, const char *path, Arena *arena,
                                           Error *error);

// Each accepts only a whole name as Lance spells it, so temporary and stray files never match.
MUST_USE bool mem_wal_directory_name_parse(const char *name, MemWalDirectory *directory);
MUST_USE bool shard_directory_name_parse(const char *name, ShardId *shard);
MUST_USE bool shard_manifest_name_parse(const char *name, uint64_t *version);
MUST_USE bool wal_entry_name_parse(const char *name, uint64_t *position);
MUST_USE bool sstable_directory_name_parse(const char *name, uint64_t *generation);

// True for the names under which we and Lance write a file before it gets its own.
bool name_is_temporary(const char *name);

static inline Bytes shard_id_bytes(const ShardId *id) {
    return (Bytes){id->bytes, sizeof id->bytes};
}
