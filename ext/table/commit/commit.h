// Adds a version to a table, by Lance's protocol for stores that have put-if-absent. An Operation
// says what it does to a version, and `commit` does the rest: it finds the latest version, starts
// over or applies the operation again after a lost race, and removes the files of a commit that
// certainly failed.
//
//     static bool prepare(void *context, Snapshot *base, Error *error) {
//         ... decide, and write files through &job->files ...
//     }
//     static bool apply(void *context, NextVersion *next, Error *error) {
//         return next_version_add_index(next, entry, error) &&
//                next_version_as_create_index(next, error);
//     }
//     Operation operation = {&job, prepare, holds, apply, .files = &job.files};
//     ok = commit(store, &operation, &version, error);
#pragma once

#include "table/commit/next_version.h"
#include "table/watch.h"

typedef struct {
    void *context;
    // Decides on `base` and writes the files. It runs again, on a newer version and with `files`
    // empty, wherever its work does not hold, and that version may have the change already.
    // Without it, such a commit is ERROR_CONFLICT. `base` stays open until the next call, or the
    // end of the commit.
    bool (*prepare)(void *context, Snapshot *base, Error *error);
    // After a lost race, says whether the work is still good on `latest`. It is asked only if the
    // fields and the storage format are as they were, and the files are there. NULL means never.
    bool (*holds)(void *context, Snapshot *latest, bool *holds, Error *error);
    // Edits `next` and names the transaction with a next_version_as_ function. Without that, there
    // is nothing to commit.
    bool (*apply)(void *context, NextVersion *next, Error *error);
    // A cleanup can free a version's name, so a put does not prove a win once there are later
    // versions. This says whether such a one has the change. NULL: if it names one of `files`.
    bool (*is_in)(void *context, Snapshot *later, bool *found, Error *error);

    NewFiles *files;   // may be NULL; `commit` leaves it empty
    Snapshot *base;    // the version to start from, opened for writing; NULL for the latest
    Snapshot *origin;  // without `prepare`: the version that the files were made for, if earlier
    TableWatch *watch; // may be NULL; see publish.h
    bool makes_table;  // the commit is version 1, and `apply` gets no base
    bool no_catalog;   // as for commit_check
    bool fits_new_columns; // `holds` is also asked where nullable columns were added
} Operation;

typedef struct {
    uint64_t version; // the new one, or else the latest
    bool is_new;
    bool may_exist; // set with `is_new`, and after a failure that leaves the outcome open
} Committed;

// After a failure, the message says if the version may exist all the same.
MUST_USE bool commit(Store *store, const Operation *operation, Committed *committed, Error *error);

// Refuses a table that we cannot commit to: for its flags or fields, because a commit of another
// kind is staged, or because a catalog might own its versions and the user has not ruled that out.
// `commit` asks this itself, before any `prepare`.
MUST_USE bool commit_check(Manifest *base, bool no_catalog, Error *error);
// The last of those alone.
MUST_USE bool commit_check_catalog(const Store *store, bool no_catalog, Error *error);
