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

// Fails with ERROR_ABSENT if an earlier version lacks a file, or a cleanup is about to remove it.
MUST_USE bool version_check_stays(Manifest *manifest, Error *error);
