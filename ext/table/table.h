// Opening a table at the version that an `at` argument names: a number, 'latest', 'tag:NAME',
// 'branch:NAME', 'branch:NAME:VERSION' or 'time:TIME'. NULL means the latest version of main.
#pragma once

#include "store/prefetch.h"
#include "table/flags.h"
#include "table/versions.h"

typedef enum {
    TABLE_EXPLAIN, // whatever its flags are
    TABLE_READ,    // refuses what flags_check_reader does
    TABLE_WRITE,   // refuses what flags_check_writer does
} TableAccess;

// As manifest_open. A missing table, branch, tag or version is ERROR_ABSENT.
MUST_USE bool table_open(Store *store, const char *at, TableAccess access, Manifest *manifest,
                         Error *error);

// The version of main that was the latest at that time, whatever its flags are.
MUST_USE bool table_open_as_of(Store *store, Instant time, Manifest *manifest, Error *error);
// Its oldest version, likewise.
MUST_USE bool table_open_oldest(Store *store, Manifest *manifest, Error *error);

// Checks the syntax alone.
MUST_USE bool table_check_at(const char *at, Error *error);

typedef struct {
    char branch_name[LIMIT_REF_NAME_BYTES + 1]; // empty for main
    VersionList versions;                       // never empty; each number once
    Error problem;                              // ERROR_NONE, or why Lance refuses all of them
} History;

static inline const char *history_branch(const History *history) {
    return history->branch_name[0] ? history->branch_name : NULL;
}

// The versions of the branch that `at` is on, up to the one it names. `history` starts zeroed,
// and the caller frees its `versions` whatever the outcome.
MUST_USE bool table_history(Store *store, const char *at, History *history, Error *error);

// Opens the manifests of a list of versions, and reads ahead for a caller that takes them in turn.
// Set the first four members and zero the rest.
typedef struct {
    Store *store;
    const char *branch;
    const VersionList *versions;
    bool descending; // item 0 is the newest
    size_t next_item, in_a_row;
    Prefetch ahead;
} VersionReader;

static inline Version version_reader_at(const VersionReader *reader, size_t item) {
    return reader->versions->items[reader->descending ? reader->versions->count - 1 - item : item];
}

// As manifest_open.
MUST_USE bool version_reader_open(VersionReader *reader, size_t item, Manifest *manifest,
                                  Error *error);

static inline void version_reader_free(VersionReader *reader) {
    prefetch_free(&reader->ahead);
}
