// Learns the epoch of each WAL entry while reading few of them. A fence is told by its size, and
// between two fences epochs only rise, so entries that lie between two of one epoch share it.
#include "upkeep/vacuum/steps.h"

#include "memwal/wal/entry.h"
#include "memwal/wal/fetch.h"

enum {
    FIRST_EPOCH = 1
};

typedef struct {
    ShardPlan *plan;
    Garbage *entries;
    EntryEpoch *epochs;
    size_t count;
    VECTOR(size_t) wanted; // the entries to read in the next round
} Search;

static bool take_entry(Search *search, size_t item, const StoreRequest *read, Error *error) {
    WalEntry entry;
    search->epochs[item].was_read = true;
    if (read->error.kind == ERROR_ABSENT) {
        garbage_keep(&search->entries[item], "it has just been deleted");
    } else if (!wal_entry_read(buffer_bytes(&read->data), WAL_HEADER, NULL, NULL, &entry, error)) {
        garbage_keep(&search->entries[item], "it is unreadable, and may be a fence");
        return !error_ends_query(error);
    } else {
        search->epochs[item].epoch = entry.epoch;
        search->epochs[item].has_rows = !entry.is_fence || entry.is_emptied;
        search->epochs[item].is_fence = entry.is_fence && !entry.next_generation;
    }
    return true;
}

static bool read_wanted(Search *search, Error *error) {
    Prefetch ahead = {0};
    NumberedFiles files = {0};
    bool ok = VECTOR_RESERVE(&files, search->wanted.count) || fail_no_memory(error);
    for (size_t i = 0; ok && i < search->wanted.count; i++) {
        const Garbage *entry = &search->entries[search->wanted.items[i]];
        files.items[files.count++] = (NumberedFile){entry->number, entry->info};
    }
    WalRun run = {search->plan->store, files.count, search->plan->latest.shard,
                  .listed = files.items};
    for (size_t i = 0; ok && i < run.count; i++) {
        const StoreRequest *read = wal_fetch_or_absent(&ahead, &run, i, error);
        ok = read && take_entry(search, search->wanted.items[i], read, error);
    }
    prefetch_free(&ahead);
    VECTOR_FREE(&files);
    search->wanted.count = 0;
    return ok;
}

static bool may_be_fence(const Search *search, size_t item) {
    return search->entries[item].info.size <= WAL_LARGEST_FENCE_BYTES;
}

static bool want_fences_and_their_neighbours(Search *search, Error *error) {
    for (size_t i = 0; i < search->count; i++)
        if ((i == 0 || i + 1 == search->count || may_be_fence(search, i - 1) ||
             may_be_fence(search, i) || may_be_fence(search, i + 1)) &&
            !VECTOR_APPEND(&search->wanted, i))
            return fail_no_memory(error);
    return true;
}

static bool same_epoch(uint64_t a, uint64_t b) {
    return a == b && a != UNKNOWN_EPOCH;
}

// Early releases of Lance wrote no fence, so an epoch may also begin with a data entry.
static bool want_middles(Search *search, Error *error) {
    for (size_t before = 0, i = 1; i < search->count; i++) {
        if (!search->epochs[i].was_read)
            continue;
        if (i - before > 1 && !same_epoch(search->epochs[before].epoch, search->epochs[i].epoch) &&
            !VECTOR_APPEND(&search->wanted, before + (i - before) / 2))
            return fail_no_memory(error);
        before = i;
    }
    return true;
}

// Only entries of their predecessor's epoch are ever deleted, so holes do not mislead this.
static void keep_first_of_each_epoch(const Search *search) {
    uint64_t previous = FIRST_EPOCH;
    for (size_t i = 0; i < search->count; i++) {
        if (!search->epochs[i].was_read) {
            search->epochs[i].epoch = previous;
            continue;
        }
        uint64_t epoch = search->epochs[i].epoch;
        if (epoch == UNKNOWN_EPOCH || previous == UNKNOWN_EPOCH)
            garbage_keep(&search->entries[i],
                         "it may be the first entry of its writer, and so a fence");
        else if (epoch != previous && search->epochs[i].is_fence)
            garbage_keep(&search->entries[i], "it is a fence against an earlier writer");
        else if (epoch != previous && !search->entries[i].holds_a_place)
            search->entries[i].holds_a_place =
                "it is the first entry of its writer, and so a fence";
        if (search->epochs[i].is_fence)
            garbage_keep(&search->entries[i], search->entries[i].holds_a_place);
        search->entries[i].epoch = epoch;
        previous = epoch;
    }
}

bool fences_keep(ShardPlan *plan, EntryEpoch *epochs, size_t count, Error *error) {
    Search search = {plan, plan->garbage[GARBAGE_WAL].items, epochs, count};
    bool ok = want_fences_and_their_neighbours(&search, error);
    while (ok && search.wanted.count)
        ok = read_wanted(&search, error) && want_middles(&search, error);
    if (ok)
        keep_first_of_each_epoch(&search);
    VECTOR_FREE(&search.wanted);
    return ok;
}
