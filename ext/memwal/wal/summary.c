// Lists a shard's WAL, and counts the rows of its entries.
#include "memwal/wal/summary.h"

#include "util/limits.h"

void wal_listing_free(WalListing *wal) {
    VECTOR_FREE(&wal->entries);
    prefetch_free(&wal->reads);
    VECTOR_FREE(&wal->rows_at_end);
    *wal = (WalListing){0};
}

typedef struct {
    const ShardManifest *manifests;
    bool details;
} ListedShards;

static bool plan_listing(const void *context, size_t item, PrefetchPlan *plan, Error *error) {
    const ListedShards *shards = context;
    const ShardManifest *manifest = &shards->manifests[item];
    // Listings can be long too: about a hundred bytes for each entry ever written.
    plan->bytes = size_min(manifest->message->last_seen, LIMIT_LISTING_ENTRIES) * 100;
    plan->request->binary_names = true;
    plan->request->details = shards->details;
    return prefetch_plan_key(plan, STORE_LIST, wal_directory_key(manifest->shard).text, error);
}

bool wal_listing_load(WalListing *wal, Prefetch *listings, Store *store,
                      const ShardManifest *manifests, size_t item, size_t count, bool details,
                      Error *error) {
    wal_listing_free(wal);
    ListedShards shards = {manifests, details || store->traits.lists_details};
    // Several versions of one shard share a listing.
    bool repeats =
        item + 1 < count && shard_id_equal(manifests[item].shard.id, manifests[item + 1].shard.id);
    PrefetchList list = {store, repeats ? item + 1 : count, plan_listing, &shards};
    const StoreRequest *request = prefetch_get_or_absent(listings, &list, item, error);
    if (!request || !wal_entries_in(&request->listing, &wal->entries, error)) {
        wal_listing_free(wal);
        return false;
    }
    wal->store = store;
    wal->shard = manifests[item].shard;
    return true;
}

// Reads ahead no further than to `end`.
static bool read_entry(WalListing *wal, size_t item, size_t end, bool *exists, WalEntry *entry,
                       Error *error) {
    WalRun run = {wal->store, end, wal->shard, .listed = wal->entries.items};
    const StoreRequest *request = wal_fetch_or_absent(&wal->reads, &run, item, error);
    if (!request)
        return false;
    *entry = (WalEntry){0};
    *exists = request->error.kind != ERROR_ABSENT;
    return !*exists ||
           wal_entry_read(buffer_bytes(&request->data), WAL_FRAMING, NULL, NULL, entry, error) ||
           fail_in_object(error, wal->store, request->key);
}

bool wal_listing_entry(WalListing *wal, size_t item, bool *exists, WalEntry *entry, Error *error) {
    return read_entry(wal, item, wal->entries.count, exists, entry, error);
}

static size_t entries_after(const WalListing *wal, uint64_t position) {
    size_t low = 0, high = wal->entries.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (wal->entries.items[middle].number <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return wal->entries.count - low;
}

// The totals are kept, so that all the versions of a shard's manifest read each entry once.
static bool count_last_entries(WalListing *wal, size_t wanted, Error *error) {
    size_t known = wal->rows_at_end.count, count = wal->entries.count;
    if (wanted <= known)
        return true;
    if (!VECTOR_RESERVE(&wal->rows_at_end, wanted - known))
        return fail_no_memory(error);
    uint64_t *totals = wal->rows_at_end.items;
    for (size_t i = wanted; i > known; i--) {
        WalEntry entry;
        bool exists;
        if (!read_entry(wal, count - i, count - known, &exists, &entry, error))
            return false;
        totals[i - 1] = entry.row_count;
    }
    for (size_t i = size_max(known, 1); i < wanted; i++)
        if (!checked_add(totals[i], totals[i - 1], &totals[i]))
            return fail(error, "%s/%s: damaged: the row counts of the entries overflow",
                        wal->store->uri, wal_directory_key(wal->shard).text);
    wal->rows_at_end.count = wanted;
    return true;
}

bool wal_listing_rows_after(WalListing *wal, uint64_t position, uint64_t *rows, Error *error) {
    size_t count = entries_after(wal, position);
    if (!count_last_entries(wal, count, error))
        return false;
    *rows = count ? wal->rows_at_end.items[count - 1] : 0;
    return true;
}
