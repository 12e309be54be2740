// Commits the first version of a table.
#include "upkeep/create/create.h"

#include "store/store.h"
#include "table/paths.h"
#include "table/versions.h"
#include "upkeep/create/column_list.h"
#include "upkeep/create/first_index.h"
#include "util/text.h"

#define NEW_DATA_VERSION "2.2"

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

static bool create_in(Store *store, const CreateRequest *request, Arena *arena, Error *error) {
    Schema schema;
    if (!column_list_parse(request->columns, arena, &schema, error))
        return false;
    Pb__MemWalDetails *details = mem_wal_details_create(&schema, request->sharding, arena, error);
    if (!details || !check_vacant(store, error) ||
        !mem_wal_check_no_old_shards(store, details, error))
        return false;
    Pb__Overwrite overwrite = PB__OVERWRITE__INIT;
    overwrite.fields = schema.messages;
    overwrite.n_fields = schema.message_count;
    Change change = {.transaction = PB__TRANSACTION__INIT,
                     .data_version = NEW_DATA_VERSION,
                     .stable_row_ids = request->stable_row_ids,
                     .first_index = mem_wal_entry_create(details, 1, arena, error)};
    change.transaction.overwrite = &overwrite;
    return change.first_index && (mem_wal_commit_index(store, &change, change.first_index, error) ||
                                  (error->kind == ERROR_TAKEN && fail_as_existing(store, error)));
}

bool table_create(Store *store, const CreateRequest *request, Error *error) {
    Arena arena = {0};
    bool ok = create_in(store, request, &arena, error);
    arena_free(&arena);
    return ok;
}
