// Watches `_versions` by its time of change, or by the first names of its listing.
#include "table/watch.h"

#include "table/paths.h"

enum {
    ASK_OWN,
    ASK_DIRECTORY,
    ASK_SUCCESSOR, // made within one tick of the clock, it would leave the directory's time alone
    FIRST_NAMES = 8
};

static bool has_directory_time(const TableWatch *watch) {
    return watch->directory.modified.nanos != 0; // whole seconds are too coarse
}

static StoreRequest stat_directory(void) {
    return (StoreRequest){.operation = STORE_STAT, .key = VERSIONS_DIRECTORY, .directory = true};
}

bool table_watch_open(Store *store, TableWatch *watch, Snapshot **snapshot, Error *error) {
    StoreRequest directory = stat_directory();
    *watch = (TableWatch){0};
    if (store->traits.has_directories)
        store_run(store, &directory, 1);
    if (!snapshot_open(store, NULL, TABLE_READ, snapshot, error))
        return false;
    const Manifest *manifest = &(*snapshot)->manifest;
    Version version;
    if (!version_name_parse(strrchr(manifest->key, '/') + 1, &version))
        return true;
    Version next = {version.number + 1, version.old_naming};
    *watch = (TableWatch){version, version_key(NULL, version), version_key(NULL, next),
                          manifest->file.info};
    if (directory.error.kind == ERROR_NONE)
        watch->directory = directory.info;
    return true;
}

size_t table_watch_ask(const TableWatch *watch, StoreRequest *requests) {
    if (!watch->key.text[0])
        return 0;
    requests[ASK_OWN] = (StoreRequest){.operation = STORE_STAT, .key = watch->key.text};
    if (has_directory_time(watch)) {
        requests[ASK_DIRECTORY] = stat_directory();
        requests[ASK_SUCCESSOR] =
            (StoreRequest){.operation = STORE_STAT, .key = watch->next_key.text};
        return ASK_SUCCESSOR + 1;
    }
    // Only V2 names put the newest version first.
    requests[ASK_DIRECTORY] = (StoreRequest){.operation = STORE_LIST,
                                             .key = VERSIONS_DIRECTORY,
                                             .first_page_only = !watch->version.old_naming,
                                             .page_entries = FIRST_NAMES};
    return ASK_DIRECTORY + 1;
}

static bool is_highest_listed(Version version, const StoreListing *listing) {
    VersionList list = {0};
    Error ignored;
    bool is_highest = versions_of_listing(listing, VERSIONS_NEWEST, &list, &ignored) &&
                      versions_newest(&list).number == version.number;
    versions_free(&list);
    return is_highest;
}

static bool is_unchanged(const StoreRequest *stat, StoreInfo info) {
    return stat->error.kind == ERROR_NONE && store_info_equal(stat->info, info);
}

bool table_watch_holds(const TableWatch *watch, StoreRequest *requests) {
    if (!watch->key.text[0])
        return false;
    StoreRequest *directory = &requests[ASK_DIRECTORY];
    bool is_latest = has_directory_time(watch)
                         ? is_unchanged(directory, watch->directory) &&
                               requests[ASK_SUCCESSOR].error.kind == ERROR_ABSENT
                         : directory->error.kind == ERROR_NONE &&
                               is_highest_listed(watch->version, &directory->listing);
    store_request_free(directory);
    return is_latest && is_unchanged(&requests[ASK_OWN], watch->info);
}

bool table_watch_check(Store *store, const TableWatch *watch) {
    StoreRequest requests[TABLE_WATCH_REQUESTS];
    store_run(store, requests, table_watch_ask(watch, requests));
    return table_watch_holds(watch, requests);
}
