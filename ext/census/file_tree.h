// Every file and directory that is in a table or that the table refers to, with what is known of
// it.
#pragma once

#include "store/store.h"
#include "util/name_map.h"
#include "util/vector.h"

// docs/reference.md lists kinds and states.
typedef enum {
    KIND_OTHER,
    KIND_MANIFEST,
    KIND_HINT,
    KIND_TRANSACTION,
    KIND_DATA,
    KIND_BLOB,
    KIND_DELETION,
    KIND_INDEX,
    KIND_TAG,
    KIND_BRANCH,
    KIND_SHARD_MANIFEST,
    KIND_WAL,
    KIND_SSTABLE,
    KIND_TEMPORARY,
    KIND_STAGED_MANIFEST,
    KIND_MARKER,
    KIND_SET_ASIDE,
} FileKind;

// A higher state overrides a lower one.
typedef enum {
    STATE_UNKNOWN,
    STATE_UNREFERENCED, // only a suspicion until census_conclude
    STATE_HISTORY,
    STATE_LIVE,
    STATE_MISSING,
} FileState;

// Who would miss a file.
typedef enum {
    NEEDED_BY_NONE,
    NEEDED_BY_OLD,      // a version that a cleanup may remove
    NEEDED_BY_RETAINED, // a latest or tagged version, or a pending SSTable
} NeededBy;

// A version of the table.
typedef struct {
    const char *branch; // NULL on main
    uint64_t version;
} Referrer;

typedef struct TagName {
    const char *name;
    const struct TagName *next;
} TagName;

// A list of tagged versions, which the files that they all use share.
typedef struct Pin {
    const TagName *tags; // of one version
    struct Pin *next;
    struct Pin
        *latest_extension; // the last list that was made by putting a version before this one
} Pin;

// What a manifest says of a fragment's deleted rows. A count of 0 is not known.
typedef struct {
    bool is_bitmap;
    uint64_t deleted_rows;
    uint64_t physical_rows;
} RecordedDeletions;

// Who needs a file.
typedef struct {
    NeededBy by;
    const Referrer *referrer; // the newest version that refers to it, a live one if there is one
    Pin *pins;                // the tagged versions that do
    bool is_held; // so does a branch, the version that one started from, or a detached version
} Need;

typedef struct Node Node;

struct Node {
    // Relative to the table, or absolute in a base path outside it. That of a directory ends in a
    // slash, except that the table's own is empty.
    const char *path;
    const char *name; // the last part of the path
    Store *store;
    const char *key; // the part of the path that lies inside the store
    bool is_directory;

    // What storage says.
    bool is_link;
    bool present;
    bool unreachable; // nobody can say whether it is present
    StoreInfo info;   // for a directory, the time of the newest file below it
    Node *parent;     // these three link only nodes that were present inside the table
    Node *first_child;
    Node *next_sibling;

    // What the manifests say.
    FileKind kind;
    FileState state;    // a directory's holds for all that is in it
    const char *reason; // for STATE_UNKNOWN, likewise
    Need need;
    bool is_stray;          // Lance writes such files here, and no manifest that was read names it
    const Node *owner;      // the data file of a blob, or the directory of an index's file
    uint64_t recorded_size; // 0 when no manifest gives one
    const RecordedDeletions *recorded_deletions; // of a deletion file that a retained version needs

    // What reading it showed. Each is NULL or a message.
    const char *damage;
    const char *bad_reference; // of a manifest: the first that leads nowhere
};

static inline bool node_is_outside(const Node *node) {
    return node->key != node->path;
}

typedef VECTOR(Node *) Nodes;

typedef struct {
    Store *store;
    Node *root;
    Nodes nodes;

    NameMap by_path;
    Arena memory;
} FileTree;

MUST_USE bool file_tree_init(FileTree *tree, Store *store, Error *error);
void file_tree_free(FileTree *tree);

MUST_USE bool node_push(Nodes *nodes, Node *node, Error *error);
void nodes_sort_by_path(Nodes *nodes);

// Gets each outcome in the order of the nodes, failures too, except those that end the query.
typedef bool NodeHandler(void *context, Node *node, size_t index, StoreRequest *request,
                         Error *error);
// Makes the request that `shape` describes for each node. A directory is instead listed, with all
// that is below it.
MUST_USE bool nodes_request_each(const Nodes *nodes, const StoreRequest *shape, NodeHandler *handle,
                                 void *context, Error *error);

// A listed file that cannot be found was deleted since, unless it is a link that leads nowhere.
static inline bool was_deleted(const Node *file, const Error *error) {
    return error->kind == ERROR_ABSENT && !file->is_link;
}

typedef struct {
    uint64_t number;
    Node *node;
} NumberedNode;

typedef VECTOR(NumberedNode) NumberedNodes;

// Zeroed if there is none.
static inline NumberedNode highest_numbered(const NumberedNodes *files) {
    return files->count ? files->items[files->count - 1] : (NumberedNode){0};
}

// Adds the present children whose names parse, and sorts `files` by number.
MUST_USE bool numbered_children(const Node *directory, bool (*parse)(const char *, uint64_t *),
                                NumberedNodes *files, Error *error);

// Finds the node, or makes one that is not present. NULL with the error set on failure.
MUST_USE Node *file_tree_node(FileTree *tree, Bytes path, Error *error);
// The present node at `relative` below `directory`, or NULL. The directory may be NULL.
Node *file_tree_find(const FileTree *tree, const Node *directory, const char *relative);

MUST_USE bool file_tree_mark_present(FileTree *tree, Node *node, StoreInfo info, Error *error);
// Marks the entries of a listing of `directory` as present. Those that are directories, which
// were not entered, come in as files that are unreachable.
MUST_USE bool file_tree_add_listing(FileTree *tree, const Node *directory,
                                    const StoreListing *listing, Error *error);

// A directory's name without its slash. False for a file, and for a name too long to be Lance's.
typedef struct {
    char text[128];
} DirectoryName;
MUST_USE bool node_directory_name(const Node *node, DirectoryName *name);

static inline Node *first_child(const Node *directory) {
    return directory ? directory->first_child : NULL;
}

const char *file_kind_name(FileKind kind);
const char *file_state_name(FileState state);
