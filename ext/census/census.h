// Which files a table has, and who needs each. These are facts: the doctor judges them, and upkeep
// acts on them. Only the census writes to a Census, and what it cannot account for is unknown.
//
//     Census census = {0};
//     ok = census_list(&census, store, CENSUS_WHOLE, error) && census_read(&census, NULL, error);
//     ... census.tree.nodes ...
//     census_free(&census);
//
// The files are listed before any manifest is read. So a file that a commit adds meanwhile is
// either not listed or too young to be called unreferenced.
#pragma once

#include "census/file_tree.h"
#include "memwal/mem_wal_index.h"
#include "table/bases.h"
#include "table/refs.h"

// For so long a commit may be about to list a file. Lance's own cleanup waits as long.
#define IN_FLIGHT_SECONDS ((int64_t)7 * SECONDS_PER_DAY)
// The keys of what a cleanup of ours has yet to delete, each ended by a NUL.
#define UNFINISHED_CLEANUP_BYTES (2 * GIB)
#define UNFINISHED_CLEANUP_KEY TRANSACTIONS_DIRECTORY "cleanup.unfinished"

typedef enum {
    CENSUS_WHOLE,
    CENSUS_LATEST, // only main's latest version, its MemWAL directories and a backup's records
} CensusScope;

// Why the census may not know of every reference.
typedef enum {
    DOUBT_MANIFEST_UNREADABLE,
    DOUBT_MANIFEST_MISNAMED,
    DOUBT_MANIFEST_STAGED,
    DOUBT_MANIFEST_LOST,
    DOUBT_FLAG,
    DOUBT_REFERENCE,
    DOUBT_DELETION_FILE,
    DOUBT_MEM_WAL_INDEX,
    DOUBT_SSTABLE_PATH,
    DOUBT_TAG_DANGLING,
    DOUBT_BRANCH_EMPTY,
    DOUBT_IS_BRANCH,
    DOUBT_LINKED_DIRECTORY,
    DOUBT_LINK,
    DOUBT_INNER_TABLE,
    DOUBT_CLEANUP_RUNNING,
    DOUBT_FILE_MISSING,
    DOUBT_COUNT
} Doubt;

typedef struct {
    Node *file; // NULL if there is no manifest for it to name
    bool exists, is_valid;
    uint64_t version;
    Instant modified;
} Hint;

// Main or a branch.
typedef struct {
    const char *branch; // NULL for main
    Node *root, *versions;
    bool is_named;         // main, or a branch with a file in _refs
    NumberedNodes history; // its manifests, readable or not, without the detached ones
    size_t old_names;      // how many of them have V1 names
    Hint hint;

    Manifest head;       // the newest version that can be read; without a `message` if none can
    bool head_is_latest; // otherwise what the head says of the shards may be out of date
    MemWalIndex mem_wal; // of the head
    const char *mem_wal_damage; // why that cannot be read, or NULL
    bool has_managed_blobs;     // in any version
} Dataset;

// A shard in the MemWAL directory that its dataset uses.
typedef struct {
    Node *directory;
    Shard shard;
    const Dataset *dataset;
    uint64_t compaction_mark;
    NumberedNodes manifests, wal;
    const Pb__ShardManifest *latest; // NULL if there is none, or it cannot be read
    const char *bad_entry;           // what is wrong with the path of an SSTable, or NULL
    NumberedNodes orphans;           // directories of flushes that it does not list, by generation
    Hint hint;
} CensusShard;

// One that is pending.
typedef struct {
    Node *manifest;
    const Pb__Sstable *entry;
    const Dataset *dataset;
    bool is_read;
    uint64_t physical_rows; // by its own manifest
} CensusSstable;

typedef struct {
    Store *store;
    CensusScope scope;
    Instant start;
    FileTree tree;
    VECTOR(Dataset) datasets; // main first
    RefList tags, branches;
    Bases bases;
    VECTOR(CensusShard) shards; // those of one dataset are together
    VECTOR(CensusSstable) sstables;
    // The names of what lies in base paths outside the table. Such a path may be this very table,
    // moved or mounted elsewhere.
    NameMap outside_names;
    bool doubts[DOUBT_COUNT]; // with any, no file is called unreferenced
    bool overtaken;           // a latest manifest was deleted before it could be read
    Buffer path;              // scratch
} Census;

enum {
    CENSUS_MOST_LOOKS = 4 // at a table whose latest manifest keeps vanishing
};

// Gets each version while its manifest is open, a dataset's newest first. If it fails, and the
// error does not end the query, the manifest counts as damaged.
typedef struct {
    bool (*visit)(void *context, const Node *file, Manifest *manifest, bool is_head, Error *error);
    void *context;
} VersionObserver;

// Finds the files, the tags, the branches and each one's history, and reads no manifest. `census`
// is zeroed or was in use before, and the caller frees it whatever the outcome.
MUST_USE bool census_list(Census *census, Store *store, CensusScope scope, Error *error);
// Reads the manifests, and so learns who needs which file. `observer` may be NULL.
MUST_USE bool census_read(Census *census, const VersionObserver *observer, Error *error);
// Gives each file its final state, and fills `files` with those that are there or missed, by path.
MUST_USE bool census_conclude(Census *census, Nodes *files, Error *error);
// All three steps, for a table whose reader flags we support. They are repeated where a writer or
// a cleanup may have misled them.
MUST_USE bool census_take(Census *census, Store *store, Nodes *files, Error *error);
void census_free(Census *census);

const char *doubt_reason(Doubt doubt);
// False if the manifest may refer to files in a way that we do not know.
bool flags_are_understood(const Pb__Manifest *message);
bool dataset_has_primary_key(const Dataset *dataset);
// The manifest of a version of main or of a branch, or NULL.
Node *census_find_version(const Census *census, const char *branch, uint64_t version);
// Whether the node is a directory with the name of a MemWAL, which is then in `parsed`.
MUST_USE bool is_mem_wal_directory(const Node *node, MemWalDirectory *parsed);
// Whether a directory of a shard, or one of shards, has a WAL entry or an SSTable.
bool directory_may_hold_rows(const Node *directory);

// Whether the table is a copy whose last backup has not finished. An SSTable that it does not list
// may then have rows of the source that are newer than its own.
bool census_is_unfinished_copy(const Census *census);

static inline bool is_older_than(const Census *census, StoreInfo info, int64_t seconds) {
    return info.modified.seconds < census->start.seconds - seconds;
}
