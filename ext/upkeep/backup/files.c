// Gathers the files that the destination lacks, and copies them. A file never changes under its
// name, so one that is there with the right size is the same.
#include "upkeep/backup/parts.h"

#include "store/prefetch.h"

bool files_want(FileSet *files, StoreCopy copy, Error *error) {
    Destination *to = files->to;
    StoreInfo *held = destination_find(to, copy.key);
    if ((held && (!copy.from.size || held->size == copy.from.size)) ||
        name_map_find(&files->wanted, bytes_of_text(copy.key)))
        return true;
    // It may be that the source's is damaged too.
    StoreInfo fresh;
    if (held && !(store_stat(copy.from.store, copy.from.key, &fresh, error) &&
                  store_object_check_size(&copy.from, fresh.size, error) &&
                  store_run_all(to->store, &(StoreRequest){STORE_DELETE, copy.key}, 1, error)))
        return false;
    return name_map_add(&files->wanted, copy.key, files, error) &&
           (VECTOR_APPEND(&files->copies, copy) || fail_no_memory(error));
}

bool files_want_directory(FileSet *files, StoreCopy directory, Error *error) {
    return ((directory.key && directory.from.key) &&
            VECTOR_APPEND(&files->directories, directory)) ||
           fail_no_memory(error);
}

static bool plan_listing(const void *directories, size_t item, PrefetchPlan *plan, Error *error) {
    const StoreObject *from = &((const StoreCopy *)directories)[item].from;
    plan->store = from->store;
    plan->request->recursive = plan->request->details = true;
    return prefetch_plan_key(plan, STORE_LIST, from->key, error);
}

static bool want_listed(FileSet *files, const StoreCopy *directory, const StoreListing *listing,
                        Error *error) {
    const StoreObject *from = &directory->from;
    if (!listing->count && !directory->is_optional)
        return fail_as(error, ERROR_ABSENT, "%s/%s is missing", from->store->uri, from->key);
    for (size_t i = 0; i < listing->count; i++) {
        const StoreEntry *entry = &listing->entries[i];
        const char *slash = strrchr(entry->name, '/'), *name = slash ? slash + 1 : entry->name;
        if (name[0] == '.' || name_is_temporary(name))
            continue;
        StoreCopy copy = {{from->store,
                           arena_printf(&files->memory, "%s%s", from->key, entry->name),
                           entry->info.size},
                          arena_printf(&files->memory, "%s%s", directory->key, entry->name)};
        if (!(copy.key && copy.from.key ? files_want(files, copy, error) : fail_no_memory(error)))
            return false;
    }
    return true;
}

bool files_list_directories(FileSet *files, Error *error) {
    const StoreCopy *directories = files->directories.items;
    Prefetch ahead = {0};
    PrefetchList list = {directories ? directories->from.store : NULL, files->directories.count,
                         plan_listing, directories};
    bool ok = true;
    for (size_t i = 0; ok && directories && i < list.count; i++) {
        const StoreRequest *listed = prefetch_get_or_absent(&ahead, &list, i, error);
        ok = listed && want_listed(files, &directories[i], &listed->listing, error);
    }
    prefetch_free(&ahead);
    files->directories.count = 0;
    return ok;
}

static bool note_copied(Destination *to, const StoreCopy *copy, Error *error) {
    StoreInfo *info = destination_find(to, copy->key);
    if (!info) {
        const char *key = arena_copy(&to->memory, bytes_of_text(copy->key));
        info = ARENA_ARRAY(&to->memory, StoreInfo, 1);
        if (!(key && info ? name_map_add(&to->files, key, info, error) : fail_no_memory(error)))
            return false;
    }
    info->size = copy->from.size;
    to->result->files++;
    to->result->bytes += info->size;
    return true;
}

// What was copied before a failure serves the next try.
bool files_copy(FileSet *files, Error *error) {
    bool ok = store_copy(files->to->store, files->copies.items, files->copies.count, error);
    for (size_t i = 0; i < files->copies.count; i++)
        if (files->copies.items[i].is_done &&
            !note_copied(files->to, &files->copies.items[i], error))
            return false;
    return ok;
}

void files_free(FileSet *files) {
    VECTOR_FREE(&files->copies);
    VECTOR_FREE(&files->directories);
    name_map_free(&files->wanted);
    arena_free(&files->memory);
}
