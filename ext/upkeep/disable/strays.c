// Under identity or manual sharding nothing keeps a writer from making a new shard, just before
// MemWAL goes off or, for a handle of Lance, at any time after.
#include "upkeep/disable/disable.h"

#include "memwal/shard/backlog.h"
#include "table/commit/commit.h"
#include "table/manifest_write.h"
#include "upkeep/seal/seal.h"

typedef struct {
    bool has_strays;
    bool has_our_seal;
} Leftovers;

static bool look_into(Store *store, MemWalDirectory directory, Leftovers *found, Error *error) {
    Stock stock = {0};
    bool ok = stock_take(&stock, store, directory, error);
    *found = (Leftovers){0};
    for (size_t i = 0; ok && i < stock.shards.count; i++) {
        const ShardStock *shard = &stock.shards.items[i];
        bool is_sealed = shard_is_sealed_by_us(shard->manifest.message);
        found->has_our_seal |= is_sealed;
        found->has_strays |=
            !is_sealed && (shard->unflushed_rows || shard->manifest.message->n_sstables);
    }
    stock_free(&stock);
    return ok;
}

static bool is_our_disabling(Manifest *manifest, bool *is, Error *error) {
    const Pb__WriterVersion *writer = manifest->message->writer_version;
    uint64_t operation = 0;
    bool ok = manifest_operation(manifest, &operation, error);
    *is = operation == OPERATION_CREATE_INDEX && writer &&
          strcmp(writer->library, OUR_LIBRARY_NAME) == 0;
    return ok;
}

// Leaves `last` at the newest version with MemWAL, and `index` empty unless it was we who ended it.
static bool find_last_use(Store *store, Manifest *last, MemWalIndex *index, bool *is_known,
                          Error *error) {
    VersionList versions = {0};
    VersionReader reader = {store, NULL, &versions, .descending = true};
    bool ok = versions_require(store, NULL, false, &versions, error), was_ours = false;
    *index = (MemWalIndex){0};
    for (size_t i = 0; ok && !index->details && i < versions.count; i++) {
        if (i &&
            version_reader_at(&reader, i).number + 1 != version_reader_at(&reader, i - 1).number)
            break;
        ok = version_reader_open(&reader, i, last, error) &&
             mem_wal_index_read(last, index, error) &&
             (index->details || is_our_disabling(last, &was_ours, error));
    }
    *is_known = index->details != NULL;
    if (!was_ours)
        *index = (MemWalIndex){0};
    version_reader_free(&reader);
    versions_free(&versions);
    return ok;
}

static bool apply(void *details, NextVersion *next, Error *error) {
    return next_version_add_index(
               next, mem_wal_entry_create(details, next->number - 1, &next->memory, error),
               error) &&
           next_version_as_create_index(next, error);
}

static bool holds(void *details, Snapshot *latest, bool *holds, Error *error) {
    (void)details, (void)error;
    *holds = !latest->mem_wal;
    return true;
}

static bool is_in(void *details, Snapshot *later, bool *found, Error *error) {
    (void)details, (void)error;
    *found = later->mem_wal != NULL;
    return true;
}

static bool revive(Snapshot *latest, MemWalDirectory directory, Leftovers found, bool no_catalog,
                   bool *revived, Error *error) {
    Store *store = latest->store;
    Manifest last = {0};
    MemWalIndex index;
    Committed committed;
    bool is_known, ok = find_last_use(store, &last, &index, &is_known, error);
    if (ok && !is_known && found.has_our_seal)
        ok = fail(error,
                  "%s/%s: a writer has put rows into a new shard since MemWAL was turned off, and "
                  "the versions that could take them in have been cleaned up",
                  store->uri, directory.name);
    *revived = ok && index.details && strcmp(index.directory.name, directory.name) == 0;
    if (*revived)
        ok = commit(store,
                    &(Operation){(void *)index.details, NULL, holds, apply, is_in, .base = latest,
                                 .no_catalog = no_catalog},
                    &committed, error);
    manifest_close(&last);
    return ok;
}

// Shards that cannot be read may have strays.
bool mem_wal_keep_for_strays(Store *store, MemWalDirectory directory, uint64_t *first_kept,
                             Error *error) {
    Leftovers found;
    Manifest last = {0};
    MemWalIndex index;
    bool is_known, ok = look_into(store, directory, &found, error);
    if (ok ? !found.has_strays : error_ends_query(error))
        return ok;
    ok = find_last_use(store, &last, &index, &is_known, error);
    if (ok && index.details && strcmp(index.directory.name, directory.name) == 0)
        *first_kept = size_min(*first_kept, last.message->version);
    manifest_close(&last);
    return ok || !error_ends_query(error);
}

bool mem_wal_revive_for_strays(Snapshot *latest, bool no_catalog, bool *revived, Error *error) {
    StoreListing root = {0};
    bool ok = store_list(latest->store, "", &root, error);
    *revived = false;
    for (size_t i = 0; ok && !*revived && i < root.count; i++) {
        MemWalDirectory directory;
        Leftovers found;
        if (mem_wal_directory_name_parse(root.entries[i].name, &directory))
            ok =
                look_into(latest->store, directory, &found, error) &&
                (!found.has_strays || revive(latest, directory, found, no_catalog, revived, error));
    }
    store_listing_free(&root);
    return ok;
}
