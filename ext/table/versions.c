// Names and lists the manifests of a branch, and explains a place that has none.
#include "table/versions.h"

#include "table/paths.h"
#include "util/order.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    V2_DIGITS = 20
};

bool version_name_parse(const char *name, Version *version) {
    if (!text_ends_with(name, MANIFEST_SUFFIX))
        return false;
    Bytes digits = {(const uint8_t *)name, strlen(name) - strlen(MANIFEST_SUFFIX)};
    uint64_t number;
    if (!text_to_u64(digits, &number) || (name[0] == '0' && digits.size > 1))
        return false;
    version->old_naming = digits.size != V2_DIGITS;
    version->number = version->old_naming ? number : UINT64_MAX - number;
    return version->number <= INT64_MAX;
}

// It has no slash at its end.
static VersionKey directory_key(const char *branch) {
    VersionKey key = {VERSIONS_DIRECTORY};
    if (branch)
        snprintf(key.text, sizeof key.text, BRANCH_ROOTS_DIRECTORY "%.*s/" VERSIONS_DIRECTORY,
                 (int)LIMIT_REF_NAME_BYTES, branch);
    key.text[strlen(key.text) - 1] = '\0';
    return key;
}

VersionKey version_key(const char *branch, Version version) {
    VersionKey key = directory_key(branch);
    size_t used = strlen(key.text);
    snprintf(key.text + used, sizeof key.text - used, "/%0*" PRIu64 MANIFEST_SUFFIX,
             version.old_naming ? 1 : V2_DIGITS,
             version.old_naming ? version.number : UINT64_MAX - version.number);
    return key;
}

static void note_other_name(VersionList *list, const char *name) {
    list->has_other_manifests |= strstr(name, MANIFEST_SUFFIX) != NULL;
    if (strstr(name, MANIFEST_SUFFIX "-"))
        snprintf(list->staged, sizeof list->staged, "%s", name);
}

bool versions_of_listing(const StoreListing *listing, VersionsWanted wanted, VersionList *list,
                         Error *error) {
    bool namings[2] = {false};
    *list = (VersionList){list->items, 0, list->capacity};
    for (size_t i = 0; i < listing->count; i++) {
        const StoreEntry *entry = &listing->entries[i];
        Version version = {.is_link = entry->is_link, .info = entry->info};
        if (entry->is_directory || !version_name_parse(entry->name, &version)) {
            note_other_name(list, entry->name);
            continue;
        }
        namings[version.old_naming] = true;
        if (wanted == VERSIONS_NEWEST && list->count) {
            if (version.number > list->items->number)
                *list->items = version;
        } else if (!VECTOR_APPEND(list, version)) {
            return fail_no_memory(error);
        }
    }
    list->mixed_naming = namings[false] && namings[true];
    VECTOR_SORT(list, order_by_u64);
    return true;
}

bool versions_list(Store *store, const char *branch, VersionsWanted wanted, VersionList *list,
                   Error *error) {
    VersionKey key = directory_key(branch);
    StoreRequest request = {.operation = STORE_LIST,
                            .key = key.text,
                            .details = wanted == VERSIONS_DETAILS,
                            .first_page_only = wanted == VERSIONS_NEWEST};
    bool ok = store_run_all(store, &request, 1, error) &&
              versions_of_listing(&request.listing, wanted, list, error);
    // Only V2 names put the newest version on the first page.
    if (ok && request.listing.truncated && (list->count == 0 || list->items[0].old_naming)) {
        request.first_page_only = false;
        ok = store_run_all(store, &request, 1, error) &&
             versions_of_listing(&request.listing, wanted, list, error);
    }
    store_request_free(&request);
    return ok;
}

void versions_free(VersionList *list) {
    VECTOR_FREE(list);
}

static const char *first_table_name(const StoreListing *listing) {
    const char *first = NULL;
    for (size_t i = 0; i < listing->count; i++) {
        const StoreEntry *entry = &listing->entries[i];
        if (entry->is_directory && text_ends_with(entry->name, TABLE_SUFFIX) &&
            (!first || strcmp(entry->name, first) < 0))
            first = entry->name;
    }
    return first;
}

// lancedb keeps the table NAME in NAME.lance, and its users know only the name.
static bool lacks_only_suffix(const Store *store) {
    char uri[LIMIT_PATH_BYTES + sizeof TABLE_SUFFIX];
    snprintf(uri, sizeof uri, "%s" TABLE_SUFFIX, store->uri);
    Store *beside = NULL;
    VersionList versions = {0};
    Error ignored;
    bool found = !text_ends_with(store->uri, TABLE_SUFFIX) &&
                 store_open(uri, store->interrupt, &beside, &ignored) &&
                 versions_list(beside, NULL, VERSIONS_NEWEST, &versions, &ignored) &&
                 versions.count;
    versions_free(&versions);
    store_close(beside);
    return found;
}

static void fail_as_vacant(const Store *store, bool exists, Error *error) {
    if (exists)
        fail_as(error, ERROR_ABSENT, "%s: not a Lance table: there is no manifest in %s",
                store->uri, directory_key(NULL).text);
    else
        fail_as(error, ERROR_ABSENT, "%s: no such table: the path does not exist", store->uri);
    error_set_subject(error, SUBJECT_TABLE);
}

static void explain_place(Store *store, const StoreListing *root, Error *error) {
    const char *table = first_table_name(root);
    StoreInfo info;
    if (table)
        fail_as(error, ERROR_ABSENT,
                "%s: not a Lance table, but it holds tables such as %s; lance_tables lists them",
                store->uri, table);
    else if (lacks_only_suffix(store))
        fail_as(error, ERROR_ABSENT, "%s: no such table; did you mean %s" TABLE_SUFFIX "?",
                store->uri, store->uri);
    else if (root->exists)
        fail_as_vacant(store, true, error);
    else if (store->traits.has_directories && store_stat(store, "", &info, error))
        fail_as(error, ERROR_ABSENT, "%s: not a Lance table: it is a file, not a directory",
                store->uri);
    else if (!store->traits.has_directories || error->kind == ERROR_ABSENT)
        fail_as_vacant(store, false, error);
}

static bool fail_not_a_table(Store *store, Error *error) {
    StoreRequest request = {.operation = STORE_LIST, .key = "", .first_page_only = true};
    if (store_run_all(store, &request, 1, error))
        explain_place(store, &request.listing, error);
    store_request_free(&request);
    return false;
}

bool versions_require(Store *store, const char *branch, bool newest_only, VersionList *list,
                      Error *error) {
    if (!versions_list(store, branch, newest_only ? VERSIONS_NEWEST : VERSIONS_ALL, list, error))
        return false;
    if (list->mixed_naming)
        return fail(error, "%s/%s: damaged: it holds both V1 and V2 manifest names", store->uri,
                    directory_key(branch).text);
    if (list->count > 0)
        return true;
    if (branch && !versions_list(store, NULL, VERSIONS_NEWEST, list, error))
        return false;
    return list->count > 0
               ? fail_as(error, ERROR_ABSENT, "%s: there is no branch '%s'", store->uri, branch)
               : fail_not_a_table(store, error);
}

size_t versions_up_to(const VersionList *list, uint64_t number) {
    return number == UINT64_MAX
               ? list->count
               : count_below_u64(list->items, list->count, sizeof(Version), number + 1);
}
