// The inside of a cleanup.
#pragma once

#include "upkeep/cleanup/cleanup.h"
#include "upkeep/vacuum/grace.h"

static inline const Dataset *main_of(const CleanupPlan *plan) {
    return plan->census.datasets.items;
}

// Keeps everything. The first reason stands, and a NULL one means that memory ran out.
MUST_USE bool plan_pass_over(CleanupPlan *plan, const char *reason, Error *error);

// refusals.c. Passes over a table of which the census may have missed something, or whose old
// versions a repair may need.
MUST_USE bool refusals_find(CleanupPlan *plan, Error *error);
// False if the manifest has a field that may name files in a way that we do not know.
bool manifest_fields_are_known(const Pb__Manifest *message);

// files.c. Whether the file or its owner is needed by a version from `first_kept` on, or by one
// that stays whatever its age.
bool file_is_needed(const Node *file, uint64_t first_kept);
// Chooses among `files`, which are all of the census. From `first_kept_later` on, versions stay
// even after the grace period.
MUST_USE bool files_choose(CleanupPlan *plan, const Nodes *files, uint64_t first_kept_later,
                           Error *error);
MUST_USE bool files_add(CleanupPlan *plan, Node *file, bool goes_now, Error *error);
// Whether the key lies in one of the directories of main from which a cleanup deletes.
bool key_may_be_deleted(const char *key);

// mem_wal.c. Holds the version that made a clone. This comes before the manifests are read.
MUST_USE bool mem_wal_hold_origin(CleanupPlan *plan, Error *error);
// Lowers `first_kept` to the oldest version that the shards need, and notes the receipts to write.
// `has_one_schema` says that no version has other fields than the latest.
MUST_USE bool mem_wal_keep_history(CleanupPlan *plan, bool has_one_schema, uint64_t *first_kept,
                                   Error *error);

// sealed.c. `last_user` is the newest version that has a MemWAL, or UINT64_MAX if one such stays
// whatever its age.
MUST_USE bool sealed_shards_choose(CleanupPlan *plan, uint64_t last_user, uint64_t first_kept_later,
                                   Error *error);
// How much of the key is the directory of an SSTable, or 0.
size_t key_sstable_length(const char *key);

// clones.c
MUST_USE bool clones_find(Clones *clones, Error *error);
