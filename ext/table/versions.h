// The history of one branch, as the names in its `_versions` directory. A NULL branch is main.
#pragma once

#include "store/store.h"
#include "util/limits.h"
#include "util/vector.h"

typedef struct {
    uint64_t number; // at most INT64_MAX; higher numbers are detached
    bool old_naming; // V1
    bool is_link;    // as listed
} Version;

// A vector with one more member.
typedef struct {
    Version *items; // ascending
    size_t count, capacity;
    bool mixed_naming; // V1 and V2 names together, which Lance refuses

} VersionList;

typedef struct {
    char text[LIMIT_REF_NAME_BYTES + 64];
} VersionKey;

// False for detached manifests, temporary files and anything else.
MUST_USE bool version_name_parse(const char *name, Version *version);

VersionKey version_key(const char *branch, Version version);

void versions_free(VersionList *list);

// Lists, and refuses mixed names. Without versions it fails with ERROR_ABSENT and says what the
// place is instead. With `newest_only`, the list may lack older versions.
// `list` is zeroed or holds an earlier result, and the caller frees it whatever the outcome.
MUST_USE bool versions_require(Store *store, const char *branch, bool newest_only,
                               VersionList *list, Error *error);

// How many of the versions are at or below `number`.
size_t versions_up_to(const VersionList *list, uint64_t number);
