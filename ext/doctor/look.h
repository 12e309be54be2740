// One pass over a table, and its steps. A step fails only for an error that ends the survey; what
// it finds wrong with the table, it reports.
//
// The files are listed before any manifest is read. So a file that a commit adds meanwhile is
// either not listed or too young to be called unreferenced.
#pragma once

#include "doctor/inventory/fetch.h"
#include "doctor/survey.h"
#include "memwal/mem_wal_index.h"
#include "table/fragments.h"
#include "table/refs.h"
#include "util/limits.h"

#include <inttypes.h>

typedef enum {
    MEM_WAL_UNKNOWN,
    MEM_WAL_OFF,
    MEM_WAL_ON,
} MemWalUse;

// Main or a branch.
typedef struct {
    const char *branch; // NULL for main
    Node *root;
    Node *versions;
    bool is_named; // main, or a branch with a file in _refs
    Node *latest;  // its highest manifest, readable or not
    uint64_t latest_number;

    // From the newest version that can be read.
    bool has_primary_key;
    MemWalUse mem_wal;
    MemWalIndex index;
} Dataset;

typedef struct {
    Node *directory;
    const Dataset *dataset;
    uint64_t compaction_mark;
    Buffer manifests; // NumberedNodes, rising; never empty
} SurveyedShard;

typedef struct {
    Store *store;
    SurveyGoal goal;
    FileTree *tree;
    Findings *findings;
    Instant start;
    const char *doubt; // why no file can be called unreferenced, or NULL
    bool overtaken;    // a latest manifest was deleted before it could be read

    RefList tags, branches;
    Buffer datasets; // Datasets, main first
    Buffer shards;   // SurveyedShards
    Buffer bases;    // Base pointers
    NameMap bases_by_path;
    Buffer sstables, sstable_entries; // the manifests of pending SSTables, and what is said of each
    Buffer deletion_claims;
    Buffer unflushed_entries;
    Buffer path;   // scratch
    Arena scratch; // for one decoded message
} Look;

// look.c

MUST_USE bool report(Error *error, Look *look, Code code, const char *path, const char *format, ...)
    PRINTF_LIKE(5);
// Reports the failure in `error`, unless it ends the query.
MUST_USE bool report_error(Look *look, Code code, const char *path, Error *error);

static inline void cast_doubt(Look *look, const char *reason) {
    if (!look->doubt)
        look->doubt = reason;
}

// A listed file that cannot be found was deleted since, unless it is a link that leads nowhere.
static inline bool was_deleted(const Node *file, const Error *error) {
    return error->kind == ERROR_ABSENT && !file->is_link;
}

static inline bool is_older_than(const Look *look, StoreInfo info, int64_t seconds) {
    return info.modified.seconds < look->start.seconds - seconds;
}

// Whether the node is a directory with the name of a MemWAL, which is then in `parsed`.
MUST_USE bool is_mem_wal_directory(const Node *node, MemWalDirectory *parsed);

// The node at a path that is made of these parts, present or not; or NULL.
MUST_USE Node *look_node(Look *look, const char *first, const char *second, const char *third,
                         Error *error);
// A FetchHandler, with a Listing as its context, that adds what was listed to the tree.
typedef struct {
    Look *look;
    const Buffer *directories;
} Listing;
MUST_USE bool look_add_listing(void *listing, size_t index, StoreRequest *request, Error *error);

typedef struct {
    uint64_t number;
    Node *node;
} NumberedNode;
// Replaces the content of `files` with the present children whose names parse, in rising order.
MUST_USE bool numbered_children(const Node *directory, bool (*parse)(const char *, uint64_t *),
                                Buffer *files, Error *error);

// datasets.c

MUST_USE bool find_datasets(Look *look, Error *error);
MUST_USE bool check_refs(Look *look, Error *error);

// check_versions.c, check_schema.c and check_flags.c

MUST_USE bool check_versions(Look *look, Dataset *dataset, Error *error);
MUST_USE bool check_schema(Look *look, Manifest *manifest, bool is_latest, Error *error);
MUST_USE bool check_latest_flags(Look *look, Manifest *manifest, Error *error);
// False if the manifest may refer to files in a way that we do not know.
bool flags_are_understood(const Pb__Manifest *message);

// bases.c

// A base path, opened.
typedef struct {
    const char *location;
    Store *store;        // NULL when it cannot be opened
    const char *refusal; // then why
} Base;

MUST_USE bool base_open(Look *look, const char *path, const Base **base, Error *error);
// The node of a file in a directory (such as "data/") of the base, inside the table or not.
MUST_USE Node *base_node(Look *look, const Base *base, const char *directory, const char *name,
                         Error *error);
void bases_close(Look *look);

// references.c

// What a manifest makes of the files that it refers to.
typedef struct {
    const Node *root;
    bool in_sstable;
    FileState state;
    Need need;
    const Referrer *referrer;
    Pin *pin; // of this version alone; NULL without tags
} Use;

MUST_USE bool use_file(Look *look, const Use *use, Node *node, FileKind kind, Need need,
                       Error *error);
// Fails if the manifest is damaged. `rows` gets the physical rows of its fragments.
MUST_USE bool use_references(Look *look, const Use *use, Manifest *manifest, Count *rows,
                             Error *error);

// check_presence.c, check_deletions.c and check_hints.c

MUST_USE bool check_presence(Look *look, Error *error);
MUST_USE bool expect_deletions(Look *look, Node *file, const Pb__Fragment *fragment,
                               const Pb__Manifest *manifest, Error *error);
MUST_USE bool check_deletions(Look *look, Error *error);
MUST_USE bool check_hints(Look *look, Error *error);

#define TABLE_HINT_NAME "latest_version_hint.json"

// check_shards.c, check_sstables.c and check_wal.c

static inline NumberedNode latest_shard_manifest(const SurveyedShard *shard) {
    size_t count = BUFFER_COUNT(&shard->manifests, NumberedNode);
    return BUFFER_ITEMS(&shard->manifests, NumberedNode)[count - 1];
}

MUST_USE bool note_mem_wal(Look *look, Dataset *dataset, Manifest *manifest, Error *error);
MUST_USE bool check_shards(Look *look, Error *error);
MUST_USE bool check_sstable_entries(Look *look, const SurveyedShard *shard, const char *key,
                                    const Pb__ShardManifest *manifest, Error *error);
MUST_USE bool check_sstable_contents(Look *look, Error *error);
MUST_USE bool check_wal_positions(Look *look, const SurveyedShard *shard,
                                  const Pb__ShardManifest *manifest, Error *error);
MUST_USE bool check_wal_contents(Look *look, Error *error);

// verdicts.c

// Marks the leftovers of interrupted writes in a directory, which may be NULL.
void suspect_temporary_files(const Node *directory);
// Gives each file its final state, and fills `files` with those to show.
MUST_USE bool verdicts_settle(Look *look, Buffer *files, Error *error);
