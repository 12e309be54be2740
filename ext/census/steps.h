// The inside of the census. A step fails only for an error that ends it, and notes what it cannot
// read on the file's node.
#pragma once

#include "census/census.h"

#include <inttypes.h>

// The steps, in their order.
MUST_USE bool datasets_find(Census *census, Error *error);
// Beside MemWAL directories, this may list only the names in the root and in `_versions`.
MUST_USE bool datasets_find_main(Census *census, Error *error);
MUST_USE bool versions_gather(Census *census, Dataset *dataset, Error *error);
MUST_USE bool refs_pin(Census *census, Error *error);
MUST_USE bool versions_read(Census *census, Dataset *dataset, const VersionObserver *observer,
                            Error *error);
MUST_USE bool shards_find(Census *census, const Dataset *dataset, Error *error);
MUST_USE bool shards_read(Census *census, Error *error);
MUST_USE bool sstables_account_for(Census *census, CensusShard *shard, Error *error);
MUST_USE bool sstables_read(Census *census, Error *error);
MUST_USE bool unlisted_ask_for(Census *census, Error *error);
MUST_USE bool hints_read(Census *census, Error *error);

// The node at a path that is made of these parts, present or not; or NULL.
MUST_USE Node *census_node(Census *census, const char *first, const char *second, const char *third,
                           Error *error);
// Lists these directories, and adds all that is below them to the tree.
MUST_USE bool census_list_below(Census *census, const Nodes *directories, Error *error);
// Keeps the message of the failure in `error`, unless that ends the query.
MUST_USE bool census_note(Census *census, const char **note, Error *error);
MUST_USE bool version_number_parse(const char *name, uint64_t *number);
// Marks the leftovers of interrupted writes in a directory, which may be NULL.
void suspect_temporary_files(const Node *directory);

static inline void node_claim(Node *node, FileKind kind, FileState state) {
    node->kind = kind;
    if (state > node->state)
        node->state = state;
}

// A version or a pending SSTable, by what it makes of the files that it refers to.
typedef struct {
    const Node *root;
    bool is_sstable;
    FileState state;
    Need need; // its `pins` are of this version alone
} Dependent;

typedef struct {
    uint64_t id;
    Bytes encoded;
    NeededBy needed_by;
    bool is_held;
} KnownFragment;

typedef VECTOR(KnownFragment) KnownFragmentList;

// The fragments of the manifest before, whose files are marked already. Zeroed, there are none.
typedef struct {
    KnownFragmentList before, now;
    size_t copied_bytes;
    Arena copies;
} KnownFragments;

void known_fragments_free(KnownFragments *known);

MUST_USE bool dependent_add_file(Census *census, const Dependent *dependent, Node *node,
                                 FileKind kind, NeededBy needed_by, Error *error);
// Adds all that the manifest in `file` refers to. Fails if it is damaged. `known` is NULL, or
// serves the versions of one dataset, newest first.
MUST_USE bool dependent_add_manifest(Census *census, const Dependent *dependent, Node *file,
                                     Manifest *manifest, KnownFragments *known, Error *error);
