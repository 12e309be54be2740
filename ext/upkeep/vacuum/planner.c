// Goes through the shards, fetching for many at once, and judges the garbage of each.
#include "upkeep/vacuum/planner.h"

#include "doctor/survey.h"
#include "memwal/shard/publish.h"
#include "memwal/sstable/hidden.h"
#include "store/prefetch.h"
#include "upkeep/vacuum/steps.h"

#include <inttypes.h>

enum {
    LISTED_ENTRY_BYTES = 100
};

typedef struct {
    Shard shard;
    bool is_link;
} FoundShard;

struct Planner {
    Snapshot *snapshot;
    PlannerOptions options;
    Grace grace;
    MemWalIndex index;
    ShardValues values;
    Retention retention;
    Inheritance inheritance;
    FaultyShards faulty;      // asked only about a shard that would otherwise change
    const char *table_reason; // why every shard is passed over, or NULL
    Arena memory;

    VECTOR(FoundShard) shards;
    size_t next_shard;
    VECTOR(ShardManifestRead) reads; // of the shards from `first_read`
    size_t first_read;
    Arena read_memory;
    Prefetch listings; // each part of each of `reads`
    ShardPlan plan;
};

static int compare_shards(const void *a, const void *b) {
    return shard_id_compare(((const FoundShard *)a)->shard.id, ((const FoundShard *)b)->shard.id);
}

static bool directory_is_link(const Planner *planner, bool *is_link, Error *error) {
    Store *store = planner->snapshot->store;
    StoreListing root = {0};
    bool ok = !store->traits.has_directories || store_list(store, "", &root, error);
    *is_link = false;
    for (size_t i = 0; ok && i < root.count; i++)
        if (strcmp(root.entries[i].name, planner->index.directory.name) == 0)
            *is_link = root.entries[i].is_link;
    store_listing_free(&root);
    return ok;
}

static bool list_shards(Planner *planner, Error *error) {
    StoreListing listing = {0};
    bool all_are_linked;
    bool ok = directory_is_link(planner, &all_are_linked, error) &&
              store_list(planner->snapshot->store, planner->index.directory.name, &listing, error);
    for (size_t i = 0; ok && i < listing.count; i++) {
        const StoreEntry *entry = &listing.entries[i];
        FoundShard listed = {{planner->index.directory}, all_are_linked || entry->is_link};
        if (entry->is_directory && shard_directory_name_parse(entry->name, &listed.shard.id))
            ok = VECTOR_APPEND(&planner->shards, listed) || fail_no_memory(error);
    }
    store_listing_free(&listing);
    VECTOR_SORT(&planner->shards, compare_shards);
    return ok;
}

static bool prepare_to_judge(Planner *planner, Error *error) {
    Snapshot *snapshot = planner->snapshot;
    if (!flags_check_writer(&snapshot->manifest, error)) {
        if (error_ends_query(error))
            return false;
        planner->table_reason = arena_copy(&planner->memory, bytes_of_text(error->message));
        return planner->table_reason || fail_no_memory(error);
    }
    if (!shard_values_init(&planner->values, &snapshot->manifest, snapshot->mem_wal, error) ||
        !retention_load(&planner->retention, snapshot, &planner->index, planner->grace, error))
        return false;
    if (planner->retention.refers_into_mem_wal)
        planner->table_reason = "a base path of the table lies inside the MemWAL directory";
    return true;
}

bool planner_open(Snapshot *snapshot, PlannerOptions options, Planner **opened, Error *error) {
    Planner *planner = *opened = calloc(1, sizeof *planner);
    if (!planner)
        return fail_no_memory(error);
    planner->snapshot = snapshot_retain(snapshot);
    planner->options = options;
    planner->grace = (Grace){instant_now(), options.older_than};
    if (!snapshot_check_mem_wal(snapshot, error))
        return false;
    if (!snapshot->mem_wal)
        return true;
    if (!mem_wal_index_from_details(snapshot->mem_wal, &planner->memory, &planner->index, error))
        return fail_in_manifest(error, &snapshot->manifest);
    return (options.inventory_only || prepare_to_judge(planner, error)) &&
           list_shards(planner, error);
}

void planner_close(Planner *planner) {
    if (!planner)
        return;
    shard_plan_free(&planner->plan);
    prefetch_free(&planner->listings);
    arena_free(&planner->read_memory);
    VECTOR_FREE(&planner->reads);
    VECTOR_FREE(&planner->shards);
    inheritance_free(&planner->inheritance);
    faulty_shards_free(&planner->faulty);
    retention_free(&planner->retention);
    shard_values_free(&planner->values);
    arena_free(&planner->memory);
    snapshot_release(planner->snapshot);
    free(planner);
}

// The manifests come first, so that whatever they name is in the listings that follow.
static bool read_manifests(Planner *planner, size_t first, Error *error) {
    Store *store = planner->snapshot->store;
    size_t count = size_min(planner->shards.count - first, store->traits.requests_at_once);
    prefetch_free(&planner->listings);
    arena_reset(&planner->read_memory);
    planner->first_read = first;
    planner->reads.count = 0;
    for (size_t i = 0; i < count; i++) {
        ShardManifestRead *read = VECTOR_PUSH(&planner->reads);
        if (!read)
            return fail_no_memory(error);
        read->manifest.shard = planner->shards.items[first + i].shard;
    }
    shard_manifests_read(store, planner->reads.items, count, &planner->read_memory);
    return true;
}

static bool plan_listing(const void *reads, size_t item, PrefetchPlan *plan, Error *error) {
    const ShardManifest *manifest =
        &((const ShardManifestRead *)reads)[item / SHARD_PART_COUNT].manifest;
    ShardPart part = item % SHARD_PART_COUNT;
    uint64_t most_names =
        part == SHARD_WAL && manifest->message ? manifest->message->last_seen : manifest->version;
    plan->bytes = size_min(most_names, LIMIT_LISTING_ENTRIES) * LISTED_ENTRY_BYTES;
    plan->request->details = true;
    plan->request->binary_names = part != SHARD_ROOT;
    return prefetch_plan_key(plan, STORE_LIST, shard_part_key(manifest->shard, part).text, error);
}

static bool take_inventory(Planner *planner, size_t read, Error *error) {
    PrefetchList list = {planner->plan.store, planner->reads.count * SHARD_PART_COUNT, plan_listing,
                         planner->reads.items};
    for (ShardPart part = 0; part < SHARD_PART_COUNT; part++) {
        const StoreRequest *request = prefetch_get_or_absent(&planner->listings, &list,
                                                             read * SHARD_PART_COUNT + part, error);
        if (!request || !inventory_add(&planner->plan, part, &request->listing, error))
            return false;
    }
    return inventory_finish(&planner->plan, error);
}

static bool check_state(const Planner *planner, const FoundShard *listed, ShardPlan *plan,
                        Error *error) {
    const char *reason = planner->table_reason;
    if (listed->is_link)
        reason = "the shard is reached through a symbolic link";
    else if (plan->latest.message->status == SHARD_SEALED)
        reason = "the shard is SEALED, which means that the table is being dropped";
    else if (plan->latest.message->status != SHARD_ACTIVE)
        reason = "the shard has a status that we do not know";
    return reason ? shard_plan_pass_over(plan, reason, error)
                  : sstables_check_generations(plan, error);
}

// A hint that is ahead of a manifest read after it names one that was lost.
static bool check_hint(ShardPlan *plan, Error *error) {
    ShardManifest latest = plan->latest;
    uint64_t hint;
    if (!shard_hint_read(plan->store, latest.shard, &hint, error))
        return false;
    plan->hint_is_behind = hint < latest.version;
    if (hint > latest.version &&
        !shard_manifest_read(plan->store, latest.shard, SHARD_MANIFEST_LATEST, &plan->memory,
                             &latest, error))
        return false;
    return hint <= latest.version ||
           shard_plan_pass_over(
               plan,
               arena_printf(&plan->memory,
                            "the shard's hint names version %" PRIu64
                            ", which is ahead of its manifests, so one may be lost",
                            hint),
               error);
}

// They go oldest first and leave no hole, since a writer takes the manifest that it knows for the
// latest while that one is there and the next is not.
static void judge_manifests(ShardPlan *plan) {
    const GarbageList *old = &plan->garbage[GARBAGE_SHARD_MANIFEST];
    Grace grace = grace_at_least(plan->grace, SHARD_MANIFEST_SECONDS);
    bool stays = false;
    for (size_t i = 0; i < old->count; i++) {
        stays |= !grace_has_passed(grace,
                                   i + 1 < old->count ? old->items[i + 1].info : plan->latest.info);
        if (stays)
            garbage_keep(&old->items[i], "it was the latest during the grace period, which for a "
                                         "shard manifest is at least a day");
    }
}

static bool ask_for_faults(Planner *planner, ShardPlan *plan, Error *error) {
    const char *fault;
    return survey_shard(plan->store, &planner->faulty, plan->latest.shard.id, &fault, error) &&
           (!fault ||
            shard_plan_pass_over(
                plan, arena_printf(&plan->memory, "lance_check finds an error: %s", fault), error));
}

// lance_check knows of hidden SSTables too, but reports only what it can show. Those that are shown
// to be compacted and stay for now get receipts, since a cleanup may take the proof and its date.
static bool keep_unproved(Planner *planner, ShardPlan *plan, Error *error) {
    HiddenSearch search = {&planner->inheritance, &planner->snapshot->manifest, &plan->latest,
                           plan->mark};
    const Pb__Sstable *unproved = NULL;
    size_t listed = plan->latest.message->n_sstables;
    bool some_stay =
        plan->entries_to_trim < listed &&
        plan->latest.message->sstables[plan->entries_to_trim]->generation <= plan->mark;
    if (plan->passed_over)
        return true;
    if (some_stay && !planner->options.is_dry_run &&
        !sstables_want_receipts(&search, &plan->memory, &plan->receipts, error))
        return false;
    if (!plan->entries_to_trim && !plan->receipts.count)
        return true;
    bool none_hidden = sstables_check_none_hidden(&search, &unproved, error);
    if (!none_hidden && error->kind != ERROR_HIDDEN_ROWS)
        return false;
    if (!none_hidden || unproved)
        plan->receipts.count = 0;
    if ((!none_hidden || unproved) && plan->entries_to_trim)
        sstables_keep_listed(plan, "no version is left to show that generation 1 was compacted, "
                                   "and not hidden by a mark that a clone inherited; the manual "
                                   "says how to go on, under Clones");
    return true;
}

// The cheap rules come first, so that a shard with nothing to collect costs few requests.
static bool judge(Planner *planner, ShardPlan *plan, Error *error) {
    const Pb__ShardManifest *settled;
    plan->needs_other_versions = planner->retention.needs_other_versions;
    judge_manifests(plan);
    return history_before(plan, plan->grace, &settled, error) &&
           sstables_judge(plan, &planner->retention, settled, error) &&
           wal_entries_judge(plan, &planner->values, settled, error) &&
           inventory_open_directories(plan, error) &&
           (!shard_plan_has_work(plan) || ask_for_faults(planner, plan, error)) &&
           keep_unproved(planner, plan, error) &&
           wal_entries_confirm(plan, &planner->snapshot->schema, settled, error) &&
           wal_entries_settle(plan, error);
}

static bool plan_shard(Planner *planner, size_t shard, ShardPlan *plan, Error *error) {
    const ShardManifestRead *read = &planner->reads.items[shard - planner->first_read];
    const uint64_t *mark = mem_wal_compacted_generation(&planner->index, read->manifest.shard.id);
    *plan = (ShardPlan){planner->snapshot->store, planner->grace, read->manifest, mark ? *mark : 0};
    if (read->error.kind != ERROR_NONE) {
        *error = read->error;
        return !error_ends_query(error) &&
               shard_plan_pass_over(plan, arena_copy(&plan->memory, bytes_of_text(error->message)),
                                    error);
    }
    if (!plan->latest.message)
        return true;
    bool judges = !planner->options.inventory_only;
    if (!take_inventory(planner, shard - planner->first_read, error) ||
        (judges && !check_state(planner, &planner->shards.items[shard], plan, error)) ||
        (judges && !plan->passed_over && !check_hint(plan, error)))
        return false;
    return judges && !plan->passed_over ? judge(planner, plan, error)
                                        : inventory_open_directories(plan, error);
}

bool planner_next(Planner *planner, const ShardPlan **plan, Error *error) {
    *plan = NULL;
    shard_plan_free(&planner->plan);
    if (planner->next_shard == planner->shards.count)
        return true;
    size_t shard = planner->next_shard++;
    if ((shard >= planner->first_read + planner->reads.count &&
         !read_manifests(planner, shard, error)) ||
        !plan_shard(planner, shard, &planner->plan, error))
        return false;
    *plan = &planner->plan;
    return true;
}
