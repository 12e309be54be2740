// Which directories must be synced before a new name counts, and which are known to be on disk.
#pragma once

#include "util/arena.h"
#include "util/name_map.h"
#include "util/vector.h"

// A set of the keys of directories. A zeroed one is empty.
typedef struct {
    NameMap map;
    VECTOR(const char *) keys; // in the order of their arrival
    Arena memory;
} DirectorySet;

void directories_free(DirectorySet *set);
bool directories_contain(const DirectorySet *set, Bytes key);

// The key of the directory that holds `key`.
Bytes key_parent(Bytes key);

// Adds the directory of `key` to `unsynced`, and those above it up to one that is `durable`.
// Whoever made them may not have synced them, Lance least of all.
MUST_USE bool directories_note_unsynced(DirectorySet *unsynced, const DirectorySet *durable,
                                        const char *key, Error *error);

// Records that the whole path to `key` is on disk. Forgetting that only costs more syncs.
void directories_note_durable(DirectorySet *durable, const char *key);
