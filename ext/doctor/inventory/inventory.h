// What one pass over a table finds in it: the files, the branches, and who needs what. A step that
// takes an Inventory fails only for an error that ends the survey. What it finds wrong with the
// table, it reports.
//
// The files are listed before any manifest is read. So a file that a commit adds meanwhile is
// either not listed or too young to be called unreferenced.
#pragma once

#include "doctor/inventory/file_tree.h"
#include "doctor/problem.h"
#include "memwal/mem_wal_index.h"
#include "memwal/sstable/hidden.h"
#include "table/bases.h"
#include "table/refs.h"

#include <inttypes.h>

// Main or a branch.
typedef struct {
    const char *branch; // NULL for main
    Node *root;
    Node *versions;
    bool is_named; // main, or a branch with a file in _refs
    Node *latest;  // its highest manifest, readable or not
    uint64_t latest_number;

    Manifest head;       // the newest version that can be read; without a `message` if none can
    bool head_is_latest; // otherwise what the head says of the shards may be out of date
    bool knows_mem_wal;  // `mem_wal` was read from the head
    MemWalIndex mem_wal;
    bool has_managed_blobs; // in any version
} Dataset;

typedef struct {
    Store *store;
    Findings *findings;
    Instant start;
    FileTree tree;
    VECTOR(Dataset) datasets; // main first
    RefList tags, branches;
    Bases bases;
    Inheritance inheritance; // of main
    const char *doubt;       // why no file can be called unreferenced, or NULL
    bool overtaken;          // a latest manifest was deleted before it could be read
    Buffer path;             // scratch
} Inventory;

bool dataset_has_primary_key(const Dataset *dataset);

// The caller frees it whatever the outcome. A zeroed one can be freed too.
MUST_USE bool inventory_init(Inventory *inventory, Store *store, Findings *findings, Error *error);
void inventory_free(Inventory *inventory);

// The node at a path that is made of these parts, present or not; or NULL.
MUST_USE Node *inventory_node(Inventory *inventory, const char *first, const char *second,
                              const char *third, Error *error);
// Lists these directories, and adds all that is below them to the tree.
MUST_USE bool inventory_list(Inventory *inventory, const Nodes *directories, Error *error);

MUST_USE bool report(Error *error, Inventory *inventory, Code code, const char *path,
                     const char *format, ...) PRINTF_LIKE(5);
// Reports the failure in `error`, unless it ends the query.
MUST_USE bool report_error(Inventory *inventory, Code code, const char *path, Error *error);

static inline void cast_doubt(Inventory *inventory, const char *reason) {
    if (!inventory->doubt)
        inventory->doubt = reason;
}

static inline bool is_older_than(const Inventory *inventory, StoreInfo info, int64_t seconds) {
    return info.modified.seconds < inventory->start.seconds - seconds;
}

// Whether the node is a directory with the name of a MemWAL, which is then in `parsed`.
MUST_USE bool is_mem_wal_directory(const Node *node, MemWalDirectory *parsed);
