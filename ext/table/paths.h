// The names of everything under a dataset's root, and where a manifest says that its files lie.
// A root is a table, a branch or an SSTable. The names inside a MemWAL are in memwal/layout.h.
#pragma once

#include "table.pb-c.h"
#include "util/arena.h"

// Each ends in a slash, so that a name can follow. The store lists a key with or without one.
#define DATA_DIRECTORY "data/"
#define DELETIONS_DIRECTORY "_deletions/"
#define INDICES_DIRECTORY "_indices/"
#define VERSIONS_DIRECTORY "_versions/"
#define TRANSACTIONS_DIRECTORY "_transactions/"
#define BLOBS_DIRECTORY "_blobs/"
#define REUSE_DIRECTORY "_fri/"
#define TAGS_DIRECTORY "_refs/tags/"
#define BRANCHES_DIRECTORY "_refs/branches/"
#define BRANCH_ROOTS_DIRECTORY "tree/"
#define REPAIR_DIRECTORY "_repair/"      // ours
#define BACKUP_DIRECTORY "_backup/"      // likewise
#define KEY_INDEX_DIRECTORY "_pk_index/" // only in an SSTable

#define TABLE_SUFFIX ".lance"
#define DATA_FILE_SUFFIX ".lance"
#define MANIFEST_SUFFIX ".manifest"
#define TRANSACTION_SUFFIX ".txn"
#define BLOB_SUFFIX ".blob"
#define ARROW_DELETION_SUFFIX ".arrow"
#define BITMAP_DELETION_SUFFIX ".bin"

#define VERSION_HINT_KEY VERSIONS_DIRECTORY "latest_version_hint.json"
#define BTREE_PAGES_NAME "page_data.lance"
#define BTREE_LOOKUP_NAME "page_lookup.lance"
#define KEY_INDEX_PAGES_KEY KEY_INDEX_DIRECTORY BTREE_PAGES_NAME
#define KEY_INDEX_LOOKUP_KEY KEY_INDEX_DIRECTORY BTREE_LOOKUP_NAME
#define LATEST_MANIFEST_KEY "_latest" MANIFEST_SUFFIX // a copy that old releases kept
// A catalog of directories makes these files to hold a table's name, and to hide the table.
#define RESERVED_MARKER_KEY ".lance-reserved"
#define DEREGISTERED_MARKER_KEY ".lance-deregistered"

// Compares one of the directories above with a name that has no slash at its end.
static inline bool directory_is_named(const char *directory, const char *name) {
    size_t length = strlen(directory) - 1;
    return strncmp(directory, name, length) == 0 && !name[length];
}

// Where a manifest says that a file is. table/bases.h turns it into a store and a key.
typedef struct {
    const char *directory; // one of the above, or ""; a base that is no dataset root has none
    const char *name;      // not yet checked, and NULL if there was no memory for it
    bool has_base;
    uint32_t base_id;
} FilePlace;

FilePlace data_file_place(const Pb__DataFile *file);
// By its own path, or else by the name that its numbers give. An inline deletion has no place:
// test `has_inline_bitmap` first.
FilePlace deletion_file_place(uint64_t fragment_id, const Pb__DeletionFile *file, Arena *arena);
// A file in the directory of an index segment, or with "" that directory and its slash. An index
// without a UUID gets an empty name, which file_place_is_valid refuses.
FilePlace index_file_place(const Pb__Index *index, const char *name, Arena *arena);
FilePlace transaction_file_place(const char *name);
// `name` is what a row's descriptor holds, and starts at the root of its base.
FilePlace blob_place(const char *name, bool has_base, uint32_t base_id);

// False for a name that is empty or leads out of its directory.
bool file_place_is_valid(FilePlace place);

// The key of a place without a base, under `root`, which is "" or ends in a slash. NULL without
// memory.
const char *file_place_key(Bytes root, FilePlace place, Arena *arena);

// The part of a manifest's key that comes before `_versions/`: nothing, or a root and its slash.
Bytes manifest_key_root(const char *key);
