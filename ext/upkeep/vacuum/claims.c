// Finds the recent epochs whose writers have not shown that they finished their replay.
#include "upkeep/vacuum/steps.h"

#include "memwal/wal/end.h"
#include "memwal/wal/entry.h"
#include "memwal/wal/fetch.h"
#include "util/order.h"

#define UNDER_WAY "a writer may still be claiming the shard, which is allowed a day"

typedef struct {
    ShardPlan *plan;
    Garbage *entries;
    const EntryEpoch *epochs;
    size_t count;
    Arena memory;
} Search;

// UNKNOWN_EPOCH where the entry is not among those of the search.
static uint64_t epoch_at(const Search *search, uint64_t position) {
    size_t low = 0, high = search->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (search->entries[middle].number < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low < search->count && search->entries[low].number == position
               ? search->epochs[low].epoch
               : UNKNOWN_EPOCH;
}

// Once it has replayed up to its own fence, Lance notes that position in a manifest. Until then,
// only an entry of a later epoch stops it.
static bool keep_for_epoch(Search *search, uint64_t epoch, Error *error) {
    const Pb__ShardManifest *last;
    arena_reset(&search->memory);
    if (!history_up_to(search->plan, PROGRESS_EPOCH, epoch, &search->memory, &last, error))
        return false;
    if (last->writer_epoch == epoch && epoch_at(search, last->last_seen) >= epoch)
        return true;
    for (size_t i = 0; i < search->count; i++) {
        if (search->entries[i].number <= last->replay_after)
            continue;
        if (search->epochs[i].epoch > epoch)
            break;
        garbage_keep(&search->entries[i], UNDER_WAY);
    }
    return true;
}

// A writer that has appended rows has finished its replay.
static bool keep_for_superseded(Search *search, uint64_t after, Error *error) {
    VECTOR(uint64_t) finished = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < search->count; i++)
        if (search->epochs[i].has_rows && search->epochs[i].epoch > after)
            ok = VECTOR_APPEND(&finished, search->epochs[i].epoch) || fail_no_memory(error);
    VECTOR_SORT(&finished, order_by_u64);
    // Each claim has a manifest, which bounds the search where an epoch is implausible.
    uint64_t latest = search->plan->latest.message->writer_epoch;
    uint64_t claims = search->plan->garbage[GARBAGE_SHARD_MANIFEST].count;
    size_t next = 0;
    for (uint64_t epoch = size_max(after + 1, latest - size_min(latest, claims));
         ok && epoch < latest; epoch++) {
        while (next < finished.count && finished.items[next] < epoch)
            next++;
        if (next == finished.count || finished.items[next] != epoch)
            ok = keep_for_epoch(search, epoch, error);
    }
    VECTOR_FREE(&finished);
    return ok;
}

// The shard's present writer has yet to find the end of the WAL unless the last entry is its own.
static bool has_put_its_fence(const ShardPlan *plan, bool *has_put, Error *error) {
    const Pb__ShardManifest *latest = plan->latest.message;
    uint64_t end = latest->replay_after;
    Buffer bytes = {0};
    WalEntry last;
    bool ok = wal_find_end(plan->store, plan->latest.shard, &end, error) &&
              wal_fetch_one(plan->store, plan->latest.shard, end, &bytes, error) &&
              wal_entry_read(buffer_bytes(&bytes), WAL_HEADER, NULL, NULL, &last, error);
    buffer_free(&bytes);
    *has_put = ok && last.epoch >= latest->writer_epoch;
    return ok || !error_ends_query(error);
}

bool claims_keep(ShardPlan *plan, const EntryEpoch *epochs, size_t count, Error *error) {
    Search search = {plan, plan->garbage[GARBAGE_WAL].items, epochs, count};
    uint64_t latest = plan->latest.message->writer_epoch, lowest = latest, highest = 0;
    for (size_t i = 0; i < count; i++) {
        highest = size_max(highest, epochs[i].epoch);
        if (!search.entries[i].reason)
            lowest = size_min(lowest, epochs[i].epoch);
    }
    const Pb__ShardManifest *old;
    if (lowest >= latest)
        return true;
    if (!history_before(plan, grace_at_least(plan->grace, CLAIM_SECONDS), &old, error))
        return false;
    bool has_put = highest >= latest || old->writer_epoch >= latest;
    bool ok = (has_put || has_put_its_fence(plan, &has_put, error)) &&
              keep_for_superseded(&search, size_max(lowest, old->writer_epoch), error);
    for (size_t i = 0; !has_put && i < count; i++)
        garbage_keep(&search.entries[i], UNDER_WAY);
    arena_free(&search.memory);
    return ok;
}
