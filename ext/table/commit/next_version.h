// The version that a commit would make. An operation edits it, and then a next_version_as_ function
// derives the transaction from those edits. So the two cannot disagree, which matters because a
// Lance writer that lost a race to us goes by the transaction.
//
// To add a kind of transaction, declare it in transaction.proto and give it a file like update.c.
#pragma once

#include "table/snapshot.h"
#include "table/write/new_files.h"
#include "transaction.pb-c.h"

// It borrows what it is given, until the commit's end.
typedef struct {
    Snapshot *base; // NULL for version 1
    uint64_t number;
    uint64_t missing_versions; // just below it, whose manifests are gone
    Arena memory;

    // Whose fragments, config and so on are carried over as bytes. A restore names another.
    Manifest *source;
    // Its flags and `next_row_id` start as the base's. Fields, metadata and config that are set
    // here replace those of the source.
    Pb__Manifest message;
    const char *data_version; // only for version 1
    uint64_t next_fragment_id;
    VECTOR(Pb__Fragment *) added, changed;
    VECTOR(uint64_t) removed;
    VECTOR(Pb__Index *) indices; // all that it will have
    VECTOR(Pb__Index *) added_indices, removed_indices;

    Pb__Transaction transaction;
    bool has_operation;
} NextVersion;

// Edits

// A copy of a new fragment under the next id, which the caller may complete; or NULL.
MUST_USE Pb__Fragment *next_version_add_fragment(NextVersion *next, const Pb__Fragment *fragment,
                                                 Error *error);
// With stable row ids, each added fragment needs this or row_lineage_write. It counts all rows as
// new, and does nothing on other tables.
MUST_USE bool next_version_number_rows(NextVersion *next, Pb__Fragment *added, Error *error);
// Puts `fragment` in the place of the one with that id, which NULL removes.
MUST_USE bool next_version_change_fragment(NextVersion *next, uint64_t id, Pb__Fragment *fragment,
                                           Error *error);

// `index` may be NULL after a failure of index_entry_create.
MUST_USE bool next_version_add_index(NextVersion *next, Pb__Index *index, Error *error);
// Removes every segment of that name.
MUST_USE bool next_version_remove_index(NextVersion *next, const char *name, Error *error);
// An entry with a fresh uuid and the present time, or NULL. `details` may be NULL.
MUST_USE Pb__Index *index_entry_create(const char *name, const char *type_url,
                                       const ProtobufCMessage *details, uint64_t read_version,
                                       Arena *arena, Error *error);
MUST_USE Pb__Index *mem_wal_entry_create(const Pb__MemWalDetails *details, uint64_t read_version,
                                         Arena *arena, Error *error);
// Gives the MemWAL, which is on, other details. Lance caches them by the uuid, so that is new.
MUST_USE bool next_version_set_mem_wal(NextVersion *next, const Pb__MemWalDetails *details,
                                       Error *error);

// The MemWAL, if it is on, no longer says how far the index of that name has caught up.
MUST_USE bool next_version_forget_catchup(NextVersion *next, const char *name, Error *error);

// Makes a field part of the primary key and NOT NULL. `position` counts from 1, or is 0 for the
// only member.
MUST_USE bool field_join_key(Pb__Field *field, size_t position, Arena *arena, Error *error);

// Transactions

// Version 1.
MUST_USE bool next_version_as_overwrite(NextVersion *next, const Schema *schema,
                                        const char *data_version, bool stable_row_ids,
                                        Error *error);
// Fragments were added.
MUST_USE bool next_version_as_append(NextVersion *next, Error *error);
// Rows or fragments were deleted. The predicate is any text, and is borrowed.
MUST_USE bool next_version_as_delete(NextVersion *next, const char *predicate, Error *error);
// Rows were added, deleted or moved. It raises the MemWAL's marks to `marks`, if there are any.
MUST_USE bool next_version_as_update(NextVersion *next, Pb__ShardGeneration **marks, size_t count,
                                     Error *error);
// Fragments were merged. Each group takes the next so many of the removed and the added ones, and
// the live rows of the former are the rows of the latter.
typedef struct {
    size_t removed, added;
} RewriteGroup;
MUST_USE bool next_version_as_rewrite(NextVersion *next, const RewriteGroup *groups, size_t count,
                                      Error *error);
// Indexes were added or removed.
MUST_USE bool next_version_as_create_index(NextVersion *next, Error *error);
// The table gets these fields. Unless it `keeps_nullability`, a Lance writer whose rows nobody has
// checked against them gets a conflict.
MUST_USE bool next_version_as_project(NextVersion *next, Pb__Field **fields, size_t count,
                                      bool keeps_nullability, Error *error);
// The table becomes what `target` was, an earlier version that passes next_version_check. No other
// edit may come before. The ids of fragments, rows and fields go on from the higher of both. To
// step over versions that cannot be read, start from the last good one, and raise `number`,
// `next_fragment_id` and `message.next_row_id` past theirs.
MUST_USE bool next_version_as_restore(NextVersion *next, Snapshot *target, Error *error);

// For those: sets `next->transaction.member` to an empty message and gives it, or NULL.
#define NEXT_VERSION_OPERATION(next, member, error)                                                \
    ((next)->transaction.member = next_version_operation(next, #member, error))
void *next_version_operation(NextVersion *next, const char *member, Error *error);

// For the commit

// Refuses a version with flags, fields or a data format that a commit of ours might not keep right.
MUST_USE bool next_version_check(Manifest *base, Error *error);
// The caller frees `next` whatever the outcome.
MUST_USE bool next_version_start(NextVersion *next, Snapshot *base, Error *error);
// Appends the manifest file to `out`, which is empty. `transaction` is its own, encoded.
MUST_USE bool next_version_write(NextVersion *next, const char *transaction_file, Bytes transaction,
                                 Buffer *out, Error *error);
void next_version_free(NextVersion *next);
