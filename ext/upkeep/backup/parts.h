// What the files of this folder share.
#pragma once

#include "memwal/backup/earlier.h"
#include "memwal/mem_wal_index.h"
#include "memwal/shard/manifest.h"
#include "memwal/sstable/hidden.h"
#include "store/copy.h"
#include "table/bases.h"
#include "table/refs.h"
#include "upkeep/backup/backup.h"
#include "upkeep/vacuum/retention.h"

// ---- destination.c

typedef struct {
    Store *store;
    BackupResult *result;
    bool may_delete;
    StoreListing listing; // from before this call wrote anything
    NameMap files;        // the StoreInfo of each, also of those that were copied since
    bool was_finished;    // the call before came to its end, so all of it is durable
    bool is_claimed;
    bool keeps_earlier;  // it has the record of memwal/backup/earlier.h
    Snapshot *latest;    // NULL until a backup has been published here
    MemWalIndex mem_wal; // of that version
    Arena memory;
} Destination;

// Only lists. `is_current` says that it holds the whole backup of a source with that fingerprint.
MUST_USE bool destination_look(Destination *to, Fingerprint source, bool *is_current, Error *error);
// Refuses a place that holds anything but an earlier backup of the table that `latest` is of.
MUST_USE bool destination_claim(Destination *to, Snapshot *latest, Error *error);
// Comes before a version is published, and later shows that no other writer made it.
MUST_USE bool destination_stamp(Destination *to, const Manifest *version, Error *error);
// Refuses a manifest of the destination that has this one's name and is another version.
MUST_USE bool destination_check_same(Destination *to, const Manifest *version, Error *error);
// A record comes before a tag is published and goes after it, so other tags are the user's.
bool destination_has_published_tag(const Destination *to, const char *key);
MUST_USE bool destination_record_tag(Destination *to, const char *key, bool is_published,
                                     Error *error);
MUST_USE bool destination_finish(Destination *to, const Manifest *version, Fingerprint source,
                                 Error *error);
void destination_free(Destination *to);

// NULL if there is no such file.
static inline StoreInfo *destination_find(const Destination *to, const char *key) {
    return name_map_find(&to->files, bytes_of_text(key));
}

// Says that the source is no longer the table that was copied, and is false.
bool destination_fail_as_unrelated(const Destination *to, Error *error);
bool destination_fail_as_changed(const Destination *to, Error *error);

// ---- files.c

// The files to copy next. Set the first member and zero the rest.
typedef struct {
    Destination *to;
    VECTOR(StoreCopy) copies;
    VECTOR(StoreCopy) directories; // yet to be listed; the keys end in a slash
    NameMap wanted;
    Arena memory;
} FileSet;

// Both borrow the keys, and pass over what the destination has.
MUST_USE bool files_want(FileSet *files, StoreCopy copy, Error *error);
MUST_USE bool files_want_directory(FileSet *files, StoreCopy directory, Error *error);
// A directory may be half deleted as it is listed, so the caller checks afterwards that it counts.
MUST_USE bool files_list_directories(FileSet *files, Error *error);
MUST_USE bool files_copy(FileSet *files, Error *error);
void files_free(FileSet *files);

// ---- One try at a consistent state

typedef struct {
    uint64_t number;
    const char *key;
    uint64_t size;  // in the destination
    Buffer content; // empty if the destination has it
} VersionCopy;

typedef struct {
    Buffer content;
    Instant written;
    Buffer stand_in; // published in its place, unless it is empty
    bool replaces;   // the stand-in that the destination has
} EntryCopy;

typedef struct {
    ShardManifest source;      // it lists only the SSTables that are copied
    VECTOR(EntryCopy) entries; // all those above its cursor
    size_t late;               // so many at their end came after the last round began
    ShardManifest held;        // by the destination, where its latest version uses this MemWAL
} ShardCopy;

static inline int shard_copy_compare_id(const void *id, const void *shard) {
    return shard_id_compare(*(const ShardId *)id, ((const ShardCopy *)shard)->source.shard.id);
}

// Set the first two members and zero the rest.
typedef struct {
    Store *source;
    Destination *to;
    RefList tags;
    Snapshot *latest;
    MemWalIndex mem_wal;
    VECTOR(VersionCopy) versions; // the latest first
    VECTOR(ShardCopy) shards;
    uint64_t entry_bytes;
    Bases bases;
    Retention retention;
    Inheritance inheritance;
    Arena memory;
} State;

static inline bool state_continues_mem_wal(const State *state) {
    const MemWalIndex *held = &state->to->mem_wal;
    return held->details && state->mem_wal.details &&
           strcmp(held->directory.name, state->mem_wal.directory.name) == 0;
}

// Calls `task` for each shard, side by side where that saves time in `store`. See store/turns.h.
MUST_USE bool for_each_shard(State *state, Store *store,
                             bool (*task)(State *, ShardCopy *, Error *), Error *error);

// versions.c: copies the files of a version, and keeps its manifest for publishing.
MUST_USE bool version_copy(State *state, Manifest *manifest, Error *error);
MUST_USE bool version_copy_by_number(State *state, uint64_t number, Error *error);
const VersionCopy *version_find(const State *state, uint64_t number);

// tails.c: keeps the shards' WAL entries and manifests for publishing.
MUST_USE bool tails_read(State *state, Error *error);
// stand_ins.c: clears `*are_enough` if stand-ins for the late entries could still lose a row.
MUST_USE bool stand_ins_make(State *state, bool *are_enough, Error *error);
// A stand-in never has the size of its original.
bool is_stand_in_for(Bytes entry, Bytes original);
// shards.c: reads the tails, and copies the SSTables.
MUST_USE bool shards_copy(State *state, Error *error);
// history.c: copies the versions without which a reader would mistake the columns of pending rows.
MUST_USE bool history_copy(State *state, Error *error);

// keep.c: where several shards could trade keys, keeps the earlier backup in view from before the
// first write that counts until after the last.
MUST_USE bool earlier_keep(State *state, Error *error);
MUST_USE bool earlier_release(Destination *to, Error *error);
// bridge.c: prepares a shard of the destination for the new version's mark.
MUST_USE bool bridge_shard(State *state, ShardCopy *shard, Error *error);
// publish.c
MUST_USE bool state_publish(State *state, Error *error);
MUST_USE bool shard_copy_publish(State *state, ShardCopy *shard, const Pb__ShardManifest *content,
                                 Error *error);
// prune.c: removes the MemWAL files that the published state has no use for. `is_before` the
// publishing, it clears the way for a MemWAL that the destination's latest version lacks.
MUST_USE bool state_prune(const State *state, bool is_before, Error *error);
