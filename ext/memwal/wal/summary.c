#include "memwal/wal/summary.h"

#include "format/arrow/arrow.h"
#include "util/limits.h"
#include "util/text.h"

static bool count_rows(ArrowReader *reader, WalSummary *summary, Error *error) {
    for (;;) {
        bool found;
        size_t rows;
        if (!arrow_next_batch(reader, &found, &rows, error))
            return false;
        if (!found)
            return true;
        summary->fence = false;
        if (!checked_add(summary->row_count, rows, &summary->row_count))
            return fail(error, "damaged: its row counts overflow");
    }
}

bool wal_summarize(Bytes entry, WalSummary *summary, Error *error) {
    *summary = (WalSummary){.exists = true, .fence = true};
    ArrowReader *reader;
    if (!arrow_open_stream(entry, &reader, error))
        return false;
    Bytes epoch;
    summary->has_epoch = arrow_metadata(reader, "writer_epoch", &epoch) &&
                         text_to_u64(epoch, &summary->writer_epoch);
    bool ok = count_rows(reader, summary, error);
    arrow_close(reader);
    return ok;
}

void wal_listing_free(WalListing *wal) {
    buffer_free(&wal->entry_memory);
    read_ahead_free(&wal->reads);
    buffer_free(&wal->rows_at_end);
    *wal = (WalListing){0};
}

typedef struct {
    const ShardManifest *manifests;
    bool details;
} ListingPlan;

static bool request_listing(const void *items, size_t item, StoreRequest *request, uint64_t *size,
                            Arena *arena, Error *error) {
    const ListingPlan *plan = items;
    const ShardManifest *manifest = &plan->manifests[item];
    // Listings can be long too: about a hundred bytes for each entry ever written.
    *size = size_min(manifest->message->last_seen, LIMIT_LISTING_ENTRIES) * 100;
    request->details = plan->details;
    return request_for_key(request, STORE_LIST, wal_directory_key(manifest->shard).text, arena,
                           error);
}

bool wal_listing_load(WalListing *wal, ReadAhead *listings, Store *store,
                      const ShardManifest *manifests, size_t item, size_t count, bool details,
                      Error *error) {
    wal_listing_free(wal);
    ListingPlan plan = {manifests, details || store->remote};
    // Several versions of one shard share a listing.
    bool repeats =
        item + 1 < count && shard_id_equal(manifests[item].shard.id, manifests[item + 1].shard.id);
    const StoreRequest *request = read_ahead(listings, store, request_listing, &plan, item,
                                             repeats ? item + 1 : count, error);
    if (!request || !wal_entries_in(&request->listing, &wal->entry_memory, error))
        return false;
    wal->store = store;
    wal->shard = manifests[item].shard;
    wal->entries = BUFFER_ITEMS(&wal->entry_memory, NumberedFile);
    wal->count = BUFFER_COUNT(&wal->entry_memory, NumberedFile);
    return true;
}

static bool request_entry(const void *items, size_t item, StoreRequest *request, uint64_t *size,
                          Arena *arena, Error *error) {
    const WalListing *wal = items;
    const NumberedFile *entry = &wal->entries[item];
    *size = entry->info.size;
    request->limit = LIMIT_WAL_ENTRY_BYTES;
    return request_for_key(request, STORE_READ, wal_entry_key(wal->shard, entry->number).text,
                           arena, error);
}

static bool summarize_entry(WalListing *wal, size_t entry, size_t end, WalSummary *summary,
                            Error *error) {
    *summary = (WalSummary){0};
    const StoreRequest *request =
        read_ahead(&wal->reads, wal->store, request_entry, wal, entry, end, error);
    if (!request)
        return false;
    return request->error.kind == ERROR_ABSENT ||
           wal_summarize(buffer_bytes(&request->data), summary, error) ||
           fail_in_object(error, wal->store, request->key);
}

bool wal_listing_summary(WalListing *wal, size_t entry, WalSummary *summary, Error *error) {
    return summarize_entry(wal, entry, wal->count, summary, error);
}

static size_t entries_after(const WalListing *wal, uint64_t position) {
    size_t low = 0, high = wal->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (wal->entries[middle].number <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return wal->count - low;
}

// The totals are kept, so that all the versions of a shard's manifest read each entry once.
static bool count_last_entries(WalListing *wal, size_t wanted, Error *error) {
    size_t known = BUFFER_COUNT(&wal->rows_at_end, uint64_t);
    if (wanted <= known)
        return true;
    if (!buffer_reserve(&wal->rows_at_end, (wanted - known) * sizeof(uint64_t))) {
        buffer_truncate(&wal->rows_at_end, wal->rows_at_end.size);
        return fail_no_memory(error);
    }
    uint64_t *totals = BUFFER_ITEMS(&wal->rows_at_end, uint64_t);
    for (size_t i = wanted; i > known; i--) {
        WalSummary summary;
        if (!summarize_entry(wal, wal->count - i, wal->count - known, &summary, error))
            return false;
        totals[i - 1] = summary.row_count;
    }
    for (size_t i = size_max(known, 1); i < wanted; i++)
        if (!checked_add(totals[i], totals[i - 1], &totals[i]))
            return fail(error, "%s/%s: damaged: the row counts of the entries overflow",
                        wal->store->uri, wal_directory_key(wal->shard).text);
    wal->rows_at_end.size = wanted * sizeof(uint64_t);
    return true;
}

bool wal_listing_rows_after(WalListing *wal, uint64_t position, uint64_t *rows, Error *error) {
    size_t count = entries_after(wal, position);
    if (!count_last_entries(wal, count, error))
        return false;
    *rows = count ? BUFFER_ITEMS(&wal->rows_at_end, uint64_t)[count - 1] : 0;
    return true;
}
