// Commits the first version of a table.
#include "upkeep/create/parts.h"

#include "table/paths.h"
#include "util/text.h"

#define NEW_DATA_VERSION "2.2"

typedef struct {
    Schema schema;
    bool stable_row_ids;
    Pb__Index *mem_wal;
} Creation;

static bool fail_as_existing(const Store *store, Error *error) {
    return fail(error, "%s: a table already exists there", store->uri);
}

// Version 1 of a table may have been cleaned up, so any manifest counts.
static bool check_vacant(Store *store, Error *error) {
    StoreRequest lists[] = {
        {.operation = STORE_LIST, .key = VERSIONS_DIRECTORY, .first_page_only = true},
        {.operation = STORE_LIST, .key = "", .first_page_only = true}};
    VersionList versions = {0};
    bool ok = store_run_all(store, lists, COUNT_OF(lists), error) &&
              versions_of_listing(&lists[0].listing, VERSIONS_NEWEST, &versions, error) &&
              (!(versions.count || versions.has_other_manifests) || fail_as_existing(store, error));
    versions_free(&versions);
    for (size_t i = 0; ok && i < lists[1].listing.count; i++) {
        const StoreEntry *entry = &lists[1].listing.entries[i];
        bool is_table = entry->is_directory && text_ends_with(entry->name, TABLE_SUFFIX);
        ok = !is_table || store_holds_files(store, entry->name, &is_table, error);
        if (ok && is_table)
            ok = fail(error,
                      "%s holds tables such as %s, which a table there would hide; name a new "
                      "directory inside it",
                      store->uri, entry->name);
    }
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        store_request_free(&lists[i]);
    return ok;
}

static bool apply(void *context, NextVersion *next, Error *error) {
    Creation *creation = context;
    return next_version_add_index(next, creation->mem_wal, error) &&
           next_version_as_overwrite(next, &creation->schema, NEW_DATA_VERSION,
                                     creation->stable_row_ids, error);
}

static bool is_in(void *creation, Snapshot *later, bool *found, Error *error) {
    return mem_wal_has_entry(later, ((Creation *)creation)->mem_wal, found, error);
}

static bool create_in(Store *store, const CreateRequest *request, Arena *arena, Error *error) {
    Creation creation = {.stable_row_ids = request->stable_row_ids};
    if (!column_list_parse(request->columns, arena, &creation.schema, error))
        return false;
    Pb__MemWalDetails *details =
        mem_wal_details_create(&creation.schema, request->sharding, arena, error);
    if (!details || !check_vacant(store, error) || !mem_wal_check_no_old_shards(store, error))
        return false;
    Operation operation = {&creation, .apply = apply, is_in, .makes_table = true};
    creation.mem_wal = mem_wal_entry_create(details, 1, arena, error);
    return creation.mem_wal && (commit(store, &operation, &(Committed){0}, error) ||
                                (error->kind == ERROR_TAKEN && fail_as_existing(store, error)));
}

bool table_create(Store *store, const CreateRequest *request, Error *error) {
    Arena arena = {0};
    bool ok = create_in(store, request, &arena, error);
    arena_free(&arena);
    return ok;
}
