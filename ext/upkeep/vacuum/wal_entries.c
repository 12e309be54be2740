// A flushed entry may go unless it is a fence, names the shard's value or may be the last copy.
#include "upkeep/vacuum/steps.h"

#include "memwal/sstable/sstable_rows.h"
#include "memwal/wal/entry.h"

#include <inttypes.h>

enum {
    VALUE_ENTRIES_TRIED = 16, // an entry of tombstones may not hold the value
    // Lance's cursor can trail its flush, so the entry at a cursor may have rows in both of the
    // SSTables before it.
    GENERATIONS_AT_A_CURSOR = 2
};

// An entry that cannot be read may hold it.
static bool may_hold_value(ShardPlan *plan, ShardValues *values, const Garbage *entry, bool *holds,
                           Error *error) {
    NumberedFile file = {entry->number, entry->info};
    WalListing alone = {.store = plan->store, .shard = plan->latest.shard, .entries = {&file, 1}};
    ShardValue value;
    bool ok = shard_value_from_wal(values, &alone, &value, error);
    *holds = !ok || value.kind != SHARD_VALUE_UNKNOWN;
    return ok || !error_ends_query(error);
}

// The id of an identity shard is a hash, so only its rows say which value it stands for. Where no
// entry is found to tell, the first stays.
static bool keep_value(ShardPlan *plan, ShardValues *values, size_t count, Error *error) {
    Garbage *chosen = NULL;
    bool holds = false;
    for (size_t i = 0, tried = 0; !holds && i < count && tried < VALUE_ENTRIES_TRIED; i++) {
        Garbage *entry = &plan->garbage[GARBAGE_WAL].items[i];
        if (entry->reason || entry->info.size <= WAL_LARGEST_FENCE_BYTES)
            continue;
        if (shard_values_are_in_rows(values) && !may_hold_value(plan, values, entry, &holds, error))
            return false;
        if (holds || !chosen)
            chosen = entry;
        tried++;
    }
    if (chosen)
        garbage_keep(chosen, "the value of this identity shard is known from it");
    return true;
}

bool wal_entries_judge(ShardPlan *plan, ShardValues *values, const Pb__ShardManifest *settled,
                       Error *error) {
    const GarbageList *entries = &plan->garbage[GARBAGE_WAL];
    size_t candidates = 0;
    for (size_t i = 0; i < entries->count; i++) {
        Garbage *entry = &entries->items[i];
        // Without this one, Lance's next claim would put its fence too low.
        if (entry->number == plan->latest.message->replay_after)
            entry->holds_a_place =
                "it is at the replay cursor, where Lance looks for the end of the WAL";
        if (entry->number > settled->replay_after || settled->replay_after == 0)
            garbage_keep(entry, entry->holds_a_place ? entry->holds_a_place
                                                     : "it was flushed during the grace period");
        else
            candidates++;
    }
    EntryEpoch *epochs = calloc(candidates + 1, sizeof *epochs);
    bool ok = (epochs || fail_no_memory(error)) && fences_keep(plan, epochs, candidates, error) &&
              (values->sharding.kind != SHARDING_IDENTITY ||
               keep_value(plan, values, candidates, error)) &&
              claims_keep(plan, epochs, candidates, error);
    free(epochs);
    return ok;
}

static bool read_through(Store *store, const char *directory, const Schema *schema, Error *error) {
    RowSource *source = NULL;
    SourceBatch rows;
    bool ok = sstable_rows_open(store, directory, schema, NULL, &source, error);
    while (ok && (ok = row_source_next(source, &rows, error)) && rows.batch) {
    }
    row_source_close(source);
    return ok;
}

// `error` says why the generation could not be read.
static bool keep_from_generation(ShardPlan *plan, uint64_t generation, Error *error) {
    const char *reason = arena_printf(&plan->memory,
                                      "it may be the last copy, since the SSTable of generation "
                                      "%" PRIu64 " is not compacted and cannot be read: %s",
                                      generation, error->message);
    const Pb__ShardManifest *before;
    if (!reason)
        return fail_no_memory(error);
    if (!history_up_to(plan, PROGRESS_NEXT, generation, &plan->memory, &before, error))
        return false;
    const GarbageList *entries = &plan->garbage[GARBAGE_WAL];
    for (size_t i = 0; i < entries->count; i++)
        if (entries->items[i].number > before->replay_after || before->replay_after == 0)
            garbage_keep(&entries->items[i], reason);
    return true;
}

static const Garbage *first_collectable(const GarbageList *entries) {
    for (size_t i = 0; i < entries->count; i++)
        if (!entries->items[i].reason)
            return &entries->items[i];
    return NULL;
}

bool wal_entries_confirm(ShardPlan *plan, const Schema *schema, const Pb__ShardManifest *settled,
                         Error *error) {
    const Pb__ShardManifest *latest = plan->latest.message;
    const Garbage *first = first_collectable(&plan->garbage[GARBAGE_WAL]);
    const Pb__ShardManifest *start;
    if (!first || plan->mark + 1 >= settled->current_generation)
        return true;
    if (!history_up_to(plan, PROGRESS_CURSOR, first->number, &plan->memory, &start, error))
        return false;
    for (size_t i = 0; i < latest->n_sstables; i++) {
        const Pb__Sstable *entry = latest->sstables[i];
        if (entry->generation <= plan->mark || entry->generation >= settled->current_generation ||
            entry->generation + GENERATIONS_AT_A_CURSOR < start->current_generation)
            continue;
        const char *key =
            sstable_directory_key(plan->latest.shard, entry->path, &plan->memory, error);
        if (!key || !read_through(plan->store, key, schema, error))
            return !error_ends_query(error) && keep_from_generation(plan, entry->generation, error);
        if (!VECTOR_APPEND(&plan->sstables_read, key))
            return fail_no_memory(error);
    }
    return true;
}

bool wal_entries_settle(ShardPlan *plan, Error *error) {
    const GarbageList *entries = &plan->garbage[GARBAGE_WAL];
    for (size_t i = 0; i < entries->count; i++) {
        Garbage *entry = &entries->items[i];
        if (entry->reason || !entry->holds_a_place)
            continue;
        Rope fence = {0};
        bool ok = wal_emptied_encode(entry->epoch, &fence, error);
        entry->reason = entry->holds_a_place;
        entry->freed_by_emptying = entry->info.size - size_min(fence.size, entry->info.size);
        rope_free(&fence);
        if (!ok)
            return false;
    }
    return true;
}
