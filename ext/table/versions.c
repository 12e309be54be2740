#include "table/versions.h"

#include "util/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define SUFFIX ".manifest"
#define DIRECTORY "_versions"

enum {
    V2_DIGITS = 20
};

bool version_name_parse(const char *name, Version *version) {
    if (!text_ends_with(name, SUFFIX))
        return false;
    Bytes digits = {(const uint8_t *)name, strlen(name) - strlen(SUFFIX)};
    uint64_t number;
    if (!text_to_u64(digits, &number) || (name[0] == '0' && digits.size > 1))
        return false;
    version->old_naming = digits.size != V2_DIGITS;
    version->number = version->old_naming ? number : UINT64_MAX - number;
    return version->number <= INT64_MAX;
}

static VersionKey directory_key(const char *branch) {
    VersionKey key = {DIRECTORY};
    if (branch)
        snprintf(key.text, sizeof key.text, "tree/%.*s/" DIRECTORY, (int)LIMIT_REF_NAME_BYTES,
                 branch);
    return key;
}

VersionKey version_key(const char *branch, Version version) {
    VersionKey key = directory_key(branch);
    size_t used = strlen(key.text);
    snprintf(key.text + used, sizeof key.text - used, "/%0*" PRIu64 SUFFIX,
             version.old_naming ? 1 : V2_DIGITS,
             version.old_naming ? version.number : UINT64_MAX - version.number);
    return key;
}

size_t version_key_root_length(const char *key) {
    const char *slash = strrchr(key, '/');
    size_t length = slash ? (size_t)(slash - key) : 0;
    return length - size_min(length, strlen(DIRECTORY));
}

static int compare_versions(const void *left, const void *right) {
    uint64_t a = ((const Version *)left)->number, b = ((const Version *)right)->number;
    return (a > b) - (a < b);
}

static bool gather(const StoreListing *listing, VersionList *list, Error *error) {
    *list = (VersionList){.memory = list->memory};
    buffer_truncate(&list->memory, 0);
    size_t old_names = 0;
    for (size_t i = 0; i < listing->count; i++) {
        Version version;
        if (listing->entries[i].is_directory ||
            !version_name_parse(listing->entries[i].name, &version))
            continue;
        buffer_append(&list->memory, &version, sizeof version);
        old_names += version.old_naming;
    }
    if (!buffer_check(&list->memory, error))
        return false;
    list->items = BUFFER_ITEMS(&list->memory, Version);
    list->count = BUFFER_COUNT(&list->memory, Version);
    list->mixed_naming = old_names > 0 && old_names < list->count;
    return true;
}

static void sort(VersionList *list) {
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare_versions);
}

static void keep_newest(VersionList *list) {
    for (size_t i = 1; i < list->count; i++)
        if (list->items[i].number > list->items[0].number)
            list->items[0] = list->items[i];
    list->count = size_min(list->count, 1);
}

static bool list_directory(Store *store, const char *branch, bool newest_only, VersionList *list,
                           Error *error) {
    VersionKey key = directory_key(branch);
    StoreRequest request = {
        .operation = STORE_LIST, .key = key.text, .first_page_only = newest_only};
    bool ok = store_run_all(store, &request, 1, error) && gather(&request.listing, list, error);
    // Only V2 names put the newest version on the first page.
    if (ok && request.listing.truncated && (list->count == 0 || list->items[0].old_naming)) {
        request.first_page_only = false;
        ok = store_run_all(store, &request, 1, error) && gather(&request.listing, list, error);
    }
    store_request_free(&request);
    if (ok)
        (newest_only ? keep_newest : sort)(list);
    return ok;
}

void versions_free(VersionList *list) {
    buffer_free(&list->memory);
    *list = (VersionList){0};
}

static const char *first_table_name(const StoreListing *listing) {
    const char *first = NULL;
    for (size_t i = 0; i < listing->count; i++) {
        const StoreEntry *entry = &listing->entries[i];
        if (entry->is_directory && text_ends_with(entry->name, ".lance") &&
            (!first || strcmp(entry->name, first) < 0))
            first = entry->name;
    }
    return first;
}

static void explain_place(Store *store, const StoreListing *root, Error *error) {
    const char *table = first_table_name(root);
    StoreInfo info;
    if (table)
        fail_as(error, ERROR_ABSENT,
                "%s: not a Lance table, but it holds tables such as %s; lance_tables lists them",
                store->uri, table);
    else if (root->exists)
        fail_as(error, ERROR_ABSENT, "%s: not a Lance table: there is no manifest in " DIRECTORY,
                store->uri);
    else if (!store->remote && store_stat(store, "", &info, error))
        fail_as(error, ERROR_ABSENT, "%s: not a Lance table: it is a file, not a directory",
                store->uri);
    else if (store->remote || error->kind == ERROR_ABSENT)
        fail_as(error, ERROR_ABSENT, "%s: no such table: the path does not exist", store->uri);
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
    if (!list_directory(store, branch, newest_only, list, error))
        return false;
    if (list->mixed_naming)
        return fail(error, "%s/%s: damaged: it holds both V1 and V2 manifest names", store->uri,
                    directory_key(branch).text);
    if (list->count > 0)
        return true;
    if (branch && !list_directory(store, NULL, true, list, error))
        return false;
    return list->count > 0
               ? fail_as(error, ERROR_ABSENT, "%s: there is no branch '%s'", store->uri, branch)
               : fail_not_a_table(store, error);
}

size_t versions_up_to(const VersionList *list, uint64_t number) {
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (list->items[middle].number <= number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
