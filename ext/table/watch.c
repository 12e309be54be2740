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

static StoreInfo look_at_directory(Store *store) {
    StoreRequest directory = stat_directory();
    if (store->traits.has_directories)
        store_run(store, &directory, 1);
    return directory.error.kind == ERROR_NONE ? directory.info : (StoreInfo){0};
}

static TableWatch watch_of(Version version, StoreInfo info, StoreInfo directory) {
    Version next = {version.number + 1, version.old_naming};
    return (TableWatch){version, version_key(NULL, version), version_key(NULL, next), info,
                        directory};
}

bool table_watch_open(Store *store, TableWatch *watch, Snapshot **snapshot, Error *error) {
    StoreInfo directory = look_at_directory(store);
    *watch = (TableWatch){0};
    if (!snapshot_open(store, NULL, TABLE_READ, snapshot, error))
        return false;
    const Manifest *manifest = &(*snapshot)->manifest;
    Version version;
    if (version_name_parse(strrchr(manifest->key, '/') + 1, &version))
        *watch = watch_of(version, manifest->file.info, directory);
    return true;
}

// Without a directory's time, a look at the watch would cost as much as a listing.
bool table_watch_latest(Store *store, TableWatch *watch, Error *error) {
    StoreInfo directory = look_at_directory(store);
    VersionList list = {0};
    Error ignored;
    bool ok = versions_list(store, NULL, VERSIONS_NEWEST, &list, error);
    *watch = watch_of(versions_newest(&list), (StoreInfo){0}, directory);
    watch->lacks_staged = !list.staged[0];
    if (!ok || list.mixed_naming || !has_directory_time(watch) ||
        !store_stat(store, watch->key.text, &watch->info, &ignored))
        *watch = (TableWatch){watch->version};
    versions_free(&list);
    return ok;
}

bool table_watch_is_of(const TableWatch *watch, const Snapshot *snapshot) {
    return strcmp(watch->key.text, snapshot->manifest.key) == 0 &&
           store_info_equal(watch->info, snapshot->manifest.file.info);
}

bool table_watch_open_known(Store *store, const TableWatch *watch, Snapshot **snapshot) {
    Error ignored;
    if (snapshot_open_version(store, watch->version.number, TABLE_READ, snapshot, &ignored) &&
        table_watch_is_of(watch, *snapshot))
        return true;
    snapshot_release(*snapshot);
    *snapshot = NULL;
    return false;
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
