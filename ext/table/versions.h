// The history of one branch, as the names in its `_versions` directory. A NULL branch is main.
#pragma once

#include "store/store.h"
#include "util/limits.h"
#include "util/vector.h"

typedef struct {
    uint64_t number; // at most INT64_MAX; higher numbers are detached
    bool old_naming; // V1
    bool is_link;    // as listed
    StoreInfo info;  // with VERSIONS_DETAILS
} Version;

// A vector with some facts about the other names.
typedef struct {
    Version *items; // ascending
    size_t count, capacity;
    bool mixed_naming;        // V1 and V2 names together, which Lance refuses
    bool has_other_manifests; // detached, staged or temporary ones
    // The name of a manifest that an external store, or a rename, is about to put in place.
    char staged[128];
} VersionList;

typedef struct {
    char text[LIMIT_REF_NAME_BYTES + 64];
} VersionKey;

// False for detached manifests, temporary files and anything else.
MUST_USE bool version_name_parse(const char *name, Version *version);

VersionKey version_key(const char *branch, Version version);

typedef enum {
    VERSIONS_ALL,
    VERSIONS_DETAILS, // with sizes and times, which cost a request each on a disk
    VERSIONS_NEWEST   // that one alone, from as few pages as will do
} VersionsWanted;

// In these calls, `list` is zeroed or holds an earlier result, and the caller frees it whatever the
// outcome.
MUST_USE bool versions_list(Store *store, const char *branch, VersionsWanted wanted,
                            VersionList *list, Error *error);
// The same, from a listing that the caller has made among other requests.
MUST_USE bool versions_of_listing(const StoreListing *listing, VersionsWanted wanted,
                                  VersionList *list, Error *error);
void versions_free(VersionList *list);

// Its number is 0 where there is none.
static inline Version versions_newest(const VersionList *list) {
    return list->count ? list->items[list->count - 1] : (Version){0};
}

// Lists, and refuses mixed names. Without versions it fails with ERROR_ABSENT and says what the
// place is instead. With `newest_only`, the list may lack older versions.
MUST_USE bool versions_require(Store *store, const char *branch, bool newest_only,
                               VersionList *list, Error *error);

// How many of the versions are at or below `number`.
size_t versions_up_to(const VersionList *list, uint64_t number);
