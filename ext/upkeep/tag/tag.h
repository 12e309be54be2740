// Makes, moves and removes tags. Once a tag stands, no cleanup of ours takes its version.
#pragma once

#include "table/table.h"

typedef struct {
    uint64_t version;
    char branch[LIMIT_REF_NAME_BYTES + 1]; // empty for main
} TaggedVersion;

// `at` is as for table_open. A tag that names that version already stays as it is, and one that
// names another is refused unless it `may_move`. So is what version_check_stays refuses.
MUST_USE bool tag_set(Store *store, const char *name, const char *at, bool may_move,
                      TaggedVersion *tagged, Error *error);

// Also takes a tag that is damaged, or that is not there.
MUST_USE bool tag_remove(Store *store, const char *name, bool *existed, Error *error);

// Fails with ERROR_ABSENT if a cleanup is about to remove an earlier version, or, unless it
// `may_be_damaged`, if that lacks a file.
MUST_USE bool version_check_stays(Manifest *manifest, bool may_be_damaged, Error *error);

// The tags that keep cleanups and vacuums from a version until a commit has brought its files back.
typedef struct {
    Store *table;
    const char *branch; // NULL for main
    const char *prefix; // of their names; it starts with RESTORE_TAG_PREFIX
    bool may_be_damaged;
} Pins;

// Refuses what version_check_stays does.
MUST_USE bool pins_add(Pins pins, Manifest *version, Error *error);
// That of one version, or with 0 all of them.
MUST_USE bool pins_remove(Pins pins, uint64_t version, Error *error);
