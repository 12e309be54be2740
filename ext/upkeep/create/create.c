// Commits the first version of a table.
#include "upkeep/create/parts.h"

#include "columnar/key.h"
#include "table/paths.h"
#include "util/text.h"

#define NEW_DATA_VERSION "2.2"

typedef struct {
    Schema schema;
    bool stable_row_ids;
    Pb__Index *mem_wal; // or NULL
} Creation;

static bool fail_as_existing(const Store *store, Error *error) {
    return fail_as(error, ERROR_TAKEN, "%s: a table already exists there", store->uri);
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
    return (!creation->mem_wal || next_version_add_index(next, creation->mem_wal, error)) &&
           next_version_as_overwrite(next, &creation->schema, NEW_DATA_VERSION,
                                     creation->stable_row_ids, error);
}

// Without a MemWAL nothing tells two new tables apart but their columns.
static bool is_in(void *context, Snapshot *later, bool *found, Error *error) {
    const Creation *creation = context;
    if (creation->mem_wal)
        return mem_wal_has_entry(later, creation->mem_wal, found, error);
    *found = schema_extends(&later->schema, &creation->schema);
    return true;
}

static bool describe(const CreateRequest *request, Arena *arena, Creation *creation, Error *error) {
    if (!column_list_parse(request->columns, arena, &creation->schema, error))
        return false;
    if (!request->with_mem_wal)
        return request->sharding.column || request->sharding.buckets
                   ? fail(error, "shard_by and buckets cannot go with mem_wal=false")
                   : key_check_flushable(&creation->schema, error);
    Pb__MemWalDetails *details =
        mem_wal_details_create(&creation->schema, request->sharding, arena, error);
    creation->mem_wal = details ? mem_wal_entry_create(details, 1, arena, error) : NULL;
    return creation->mem_wal != NULL;
}

// A place that has a table is ERROR_TAKEN. Shards may be those of one that was made just now.
static bool create(Store *store, Creation *creation, Committed *committed, Error *error) {
    if (!check_vacant(store, error))
        return false;
    if (!mem_wal_check_no_old_shards(store, error)) {
        Error second_look;
        if (!check_vacant(store, &second_look))
            *error = second_look;
        return false;
    }
    Operation operation = {creation, .apply = apply, is_in, .makes_table = true};
    return commit(store, &operation, committed, error) ||
           (error->kind == ERROR_TAKEN && fail_as_existing(store, error));
}

static bool find_existing(Store *store, Committed *committed, Error *error) {
    Manifest manifest = {0};
    bool ok = table_open(store, NULL, TABLE_EXPLAIN, &manifest, error);
    *committed = (Committed){ok ? manifest.message->version : 0};
    manifest_close(&manifest);
    return ok;
}

bool table_create(Store *store, const CreateRequest *request, Committed *committed, Error *error) {
    Arena arena = {0};
    Creation creation = {.stable_row_ids = request->stable_row_ids};
    bool ok = describe(request, &arena, &creation, error) &&
              (create(store, &creation, committed, error) ||
               (error->kind == ERROR_TAKEN && request->if_not_exists &&
                find_existing(store, committed, error)));
    arena_free(&arena);
    return ok;
}
