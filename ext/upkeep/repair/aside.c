// Keeps what a repair takes out of a table, in a folder of that call's own. A name there is the
// file's path with "--" for each slash, so that nothing takes the folder for a table.
#include "upkeep/repair/plan.h"

#include "util/random.h"

// Only manifests, WAL entries and the files of SSTables come here.
#define LARGEST_FILE_BYTES (4 * GIB)

static bool copy(Store *store, const char *from, const char *to, Error *error) {
    Buffer bytes = {0};
    bool ok = store_read(store, from, LARGEST_FILE_BYTES, &bytes, error)
                  ? store_put(store, STORE_WRITE, to, buffer_bytes(&bytes), error)
                  : error->kind == ERROR_ABSENT;
    buffer_free(&bytes);
    return ok;
}

static bool name_folder(RepairReport *report, Error *error) {
    uint32_t chance;
    return random_fill(&chance, sizeof chance, error) &&
           ((report->folder =
                 arena_printf(&report->memory, REPAIR_DIRECTORY "%" PRId64 "-%08" PRIx32,
                              instant_now().seconds, chance)) ||
            fail_no_memory(error));
}

bool aside_copy(Repair *repair, const char *key, Error *error) {
    StoreInfo info;
    if (!store_stat(repair->store, key, &info, error))
        return error->kind == ERROR_ABSENT;
    if (!repair->report->folder && !name_folder(repair->report, error))
        return false;
    Buffer to = {0};
    buffer_printf(&to, "%s/", repair->report->folder);
    for (const char *at = key; *at; at++)
        buffer_append(&to, *at == '/' ? "--" : at, *at == '/' ? 2 : 1);
    const char *name = buffer_text(&to);
    bool ok = name ? copy(repair->store, key, name, error) : fail_no_memory(error);
    buffer_free(&to);
    return ok;
}

static bool remove_file(Store *store, const char *key, Error *error) {
    return store_run_all(store, &(StoreRequest){STORE_DELETE, key}, 1, error);
}

bool aside_move(Repair *repair, const char *key, Error *error) {
    return aside_copy(repair, key, error) && remove_file(repair->store, key, error);
}

static bool visit_files(Repair *repair, const char *directory, bool removes, const char *to,
                        Error *error) {
    StoreRequest list = {STORE_LIST, directory, .recursive = true};
    bool ok = store_run_all(repair->store, &list, 1, error);
    for (size_t i = 0; ok && i < list.listing.count; i++) {
        const char *name = list.listing.entries[i].name;
        const char *key = plan_text(repair->plan, "%s/%s", directory, name);
        const char *new_key = to ? plan_text(repair->plan, "%s/%s", to, name) : "";
        ok = !key || !new_key ? fail_no_memory(error)
             : removes        ? remove_file(repair->store, key, error)
             : to             ? copy(repair->store, key, new_key, error)
                              : aside_copy(repair, key, error);
    }
    store_request_free(&list);
    return ok;
}

bool directory_copy(Repair *repair, const char *from, const char *to, Error *error) {
    return visit_files(repair, from, false, to, error);
}

bool directory_remove(Repair *repair, const char *key, Error *error) {
    return visit_files(repair, key, true, NULL, error) &&
           store_delete_directories(repair->store, &key, 1, error);
}
