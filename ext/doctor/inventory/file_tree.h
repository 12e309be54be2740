// Every file and directory that is in a table or that the table refers to, with what is known of
// it.
#pragma once

#include "store/store.h"
#include "util/name_map.h"

// docs/doctor.md explains kinds and states.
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
} FileKind;

// A higher state overrides a lower one.
typedef enum {
    STATE_UNKNOWN,
    STATE_UNREFERENCED, // only a suspicion until verdicts_settle
    STATE_HISTORY,
    STATE_LIVE,
    STATE_MISSING,
} FileState;

// Whether a file's absence would be a problem.
typedef enum {
    NEED_NONE,
    NEED_OLD,      // by a version that a cleanup may remove
    NEED_RETAINED, // by a latest or tagged version, or a pending SSTable
} Need;

typedef struct Referrer Referrer;
typedef struct Pin Pin;
typedef struct Node Node;

struct Node {
    // Relative to the table, or absolute in a base path outside it. That of a directory ends in a
    // slash, except that the table's own is empty.
    const char *path;
    const char *name; // the last part of the path
    Store *store;
    const char *key; // the part of the path that lies inside the store
    bool is_directory;
    bool is_link;

    bool present;
    bool unreachable; // nobody can say whether it is present
    StoreInfo info;   // for a directory, the time of the newest file below it
    Node *parent;     // these three link only nodes that were present inside the table
    Node *first_child;
    Node *next_sibling;

    FileKind kind;
    FileState state; // a directory's holds for all that is in it
    Need need;
    const char *reason;       // for STATE_UNKNOWN; a directory's holds for all that is in it
    uint64_t recorded_size;   // 0 when no manifest gives one
    const Referrer *referrer; // the newest version that refers to it, a live one if there is one
    Pin *pins;                // the tagged versions that do
};

typedef struct {
    Store *store;
    Node *root;
    Buffer nodes; // Node pointers
    NameMap by_path;
    Arena memory;
} FileTree;

MUST_USE bool file_tree_init(FileTree *tree, Store *store, Error *error);
void file_tree_free(FileTree *tree);

static inline size_t node_count(const Buffer *nodes) {
    return BUFFER_COUNT(nodes, Node *);
}

static inline Node *node_at(const Buffer *nodes, size_t index) {
    return BUFFER_ITEMS(nodes, Node *)[index];
}

MUST_USE bool node_push(Buffer *nodes, Node *node, Error *error);
void nodes_sort_by_path(Buffer *nodes);

// Finds the node, or makes one that is not present. NULL with the error set on failure.
MUST_USE Node *file_tree_node(FileTree *tree, Bytes path, Error *error);
// The present node at `relative` below `directory`, or NULL. The directory may be NULL.
Node *file_tree_find(const FileTree *tree, const Node *directory, const char *relative);

MUST_USE bool file_tree_mark_present(FileTree *tree, Node *node, StoreInfo info, Error *error);
// Marks the entries of a listing of `directory` as present. Those that are directories, which
// were not entered, come in as files that are unreachable.
MUST_USE bool file_tree_add_listing(FileTree *tree, const Node *directory,
                                    const StoreListing *listing, Error *error);

static inline void node_claim(Node *node, FileKind kind, FileState state) {
    node->kind = kind;
    if (state > node->state)
        node->state = state;
}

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
