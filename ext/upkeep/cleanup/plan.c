// Decides which versions go.
#include "upkeep/cleanup/steps.h"

#include "util/hash.h"
#include "util/text.h"

#include <inttypes.h>

const char *kept_name(KeptBecause reason) {
    static const char *const names[] = {[KEPT_TAGGED] = "tagged",
                                        [KEPT_BRANCH] = "branched",
                                        [KEPT_MEM_WAL] = "mem_wal",
                                        [KEPT_NEWEST] = "newest",
                                        [KEPT_RECENT] = "recent"};
    return names[reason];
}

void cleanup_plan_free(CleanupPlan *plan) {
    census_free(&plan->census);
    VECTOR_FREE(&plan->manifests);
    VECTOR_FREE(&plan->files);
    VECTOR_FREE(&plan->receipts);
    buffer_free(&plan->unfinished);
    *plan = (CleanupPlan){0};
}

bool plan_pass_over(CleanupPlan *plan, const char *reason, Error *error) {
    if (!plan->passed_over)
        plan->passed_over = reason;
    plan->now = plan->waiting = (CleanupTotals){0};
    plan->manifests.count = plan->files.count = plan->receipts.count = 0;
    memset(plan->kept, 0, sizeof plan->kept);
    return reason || fail_no_memory(error);
}

// From each of these versions on, all stay.
typedef struct {
    uint64_t newest, recent, mem_wal;
} Floors;

// A version was the latest until the next one came.
static Floors find_floors(const CleanupPlan *plan) {
    const NumberedNodes *history = &main_of(plan)->history;
    Grace grace = {plan->census.start, plan->options.older_than};
    size_t newest = history->count - size_min(history->count, size_max(plan->options.keep, 1));
    size_t recent = 0;
    while (recent + 1 < history->count &&
           grace_has_passed(grace, history->items[recent + 1].node->info))
        recent++;
    return (Floors){history->items[newest].number, history->items[recent].number, UINT64_MAX};
}

static bool started_a_branch(const Census *census, uint64_t version) {
    for (size_t i = 0; i < census->branches.count; i++)
        if (!census->branches.items[i].branch && census->branches.items[i].version == version)
            return true;
    return false;
}

// KEPT_COUNT for a version that goes.
static KeptBecause why_kept(const CleanupPlan *plan, NumberedNode version, Floors floors) {
    if (version.node->need.pins)
        return KEPT_TAGGED;
    if (version.node->need.is_held)
        return started_a_branch(&plan->census, version.number) ? KEPT_BRANCH : KEPT_MEM_WAL;
    return version.number >= floors.mem_wal  ? KEPT_MEM_WAL
           : version.number >= floors.newest ? KEPT_NEWEST
           : version.number >= floors.recent ? KEPT_RECENT
                                             : KEPT_COUNT;
}

static bool choose_versions(CleanupPlan *plan, Floors floors, Error *error) {
    const NumberedNodes *history = &main_of(plan)->history;
    plan->first_kept = size_min(size_min(floors.newest, floors.recent), floors.mem_wal);
    plan->manifests.count = 0;
    plan->now = plan->waiting = (CleanupTotals){0};
    memset(plan->kept, 0, sizeof plan->kept);
    for (size_t i = 0; i + 1 < history->count; i++) {
        Node *manifest = history->items[i].node;
        KeptBecause why = why_kept(plan, history->items[i], floors);
        if (why != KEPT_COUNT)
            plan->kept[why]++;
        else if (!node_push(&plan->manifests, manifest, error))
            return false;
        if (why != KEPT_COUNT && why != KEPT_RECENT)
            continue;
        CleanupTotals *totals = why == KEPT_RECENT ? &plan->waiting : &plan->now;
        *totals = (CleanupTotals){totals->versions + 1, totals->files + 1,
                                  totals->bytes + manifest->info.size};
    }
    return true;
}

// Only the manifests can tell whether a file that is old enough is a stray.
static bool may_have_files_to_delete(const Census *census, uint64_t older_than) {
    Grace grace = grace_at_least((Grace){census->start, older_than}, IN_FLIGHT_SECONDS);
    for (size_t i = 0; i < census->tree.nodes.count; i++) {
        const Node *node = census->tree.nodes.items[i];
        if (node->present && !node->is_directory && node->kind != KIND_MANIFEST &&
            node->kind != KIND_HINT && grace_has_passed(grace, node->info) &&
            key_may_be_deleted(node->path))
            return true;
    }
    return file_tree_find(&census->tree, census->tree.root, UNFINISHED_CLEANUP_KEY);
}

// What the manifests show beside their files.
typedef struct {
    CleanupPlan *plan;
    size_t read;
    uint64_t fields; // a hash of those of the latest version
    bool has_other_fields;
    uint64_t last_with_mem_wal; // as sealed_shards_choose takes it
} Reading;

static uint64_t hash_fields(const Pb__Manifest *message) {
    uint64_t hash = 0;
    for (size_t i = 0; i < message->n_fields; i++)
        hash = key_hash(hash + (uint32_t)message->fields[i]->id,
                        bytes_of_text(message->fields[i]->name));
    return hash;
}

static bool observe(void *context, const Node *file, Manifest *manifest, bool is_head,
                    Error *error) {
    Reading *reading = context;
    CleanupPlan *plan = reading->plan;
    uint64_t fields = hash_fields(manifest->message);
    (void)is_head;
    if (reading->read++ == 0)
        reading->fields = fields;
    reading->has_other_fields |=
        fields != reading->fields && file->parent == main_of(plan)->versions;
    const Pb__Index *mem_wal;
    if (!manifest_find_index(manifest, MEM_WAL_INDEX_NAME, &mem_wal, error))
        return false;
    if (mem_wal && file->parent == main_of(plan)->versions)
        reading->last_with_mem_wal = size_max(
            reading->last_with_mem_wal,
            file->need.pins || file->need.is_held ? UINT64_MAX : manifest->message->version);
    store_progress(plan->census.store, "read %zu versions", reading->read);
    return manifest_fields_are_known(manifest->message) ||
           plan_pass_over(plan,
                          arena_printf(&plan->census.tree.memory,
                                       "%s has a field that is not understood", file->path),
                          error);
}

static bool plan_once(Store *store, CleanupPlan *plan, Error *error) {
    Census *census = &plan->census;
    if (!census_list(census, store, CENSUS_WHOLE, error))
        return false;
    Floors floors = find_floors(plan);
    if (!choose_versions(plan, floors, error))
        return false;
    bool wants_versions =
        plan->now.versions || (plan->options.looks_ahead && plan->waiting.versions);
    if (!wants_versions && !plan->options.looks_ahead &&
        !may_have_files_to_delete(census, plan->options.older_than))
        return true;
    Reading reading = {plan};
    if ((wants_versions && !mem_wal_hold_origin(plan, error)) ||
        !census_read(census, &(VersionObserver){observe, &reading}, error) ||
        !refusals_find(plan, error) ||
        (wants_versions && !plan->passed_over &&
         !mem_wal_keep_history(plan, !reading.has_other_fields, &floors.mem_wal, error)))
        return false;
    Nodes files = {0};
    uint64_t first_kept_later = size_min(floors.newest, floors.mem_wal);
    bool ok = plan->passed_over ||
              (choose_versions(plan, floors, error) && census_conclude(census, &files, error) &&
               files_choose(plan, &files, first_kept_later, error) &&
               sealed_shards_choose(plan, reading.last_with_mem_wal, first_kept_later, error));
    VECTOR_FREE(&files);
    return ok;
}

// The first request keeps us from walking a large directory that is no table.
bool cleanup_plan(Store *store, CleanupOptions options, CleanupPlan *plan, Error *error) {
    VersionList newest = {0};
    bool ok = versions_require(store, NULL, true, &newest, error);
    versions_free(&newest);
    for (int looks = 0; ok && looks < CENSUS_MOST_LOOKS; looks++) {
        cleanup_plan_free(plan);
        plan->options = options;
        ok = plan_once(store, plan, error);
        if (!plan->census.doubts[DOUBT_CLEANUP_RUNNING] && !plan->census.overtaken)
            break;
    }
    return ok;
}
