// Takes each shard through the steps of its plan.
#include "upkeep/repair/shard/shard.h"

#include "memwal/shard/backlog.h"
#include "store/turns.h"

static void shard_free(ShardRepair *shard) {
    write_rules_free(&shard->rules);
    VECTOR_FREE(&shard->history);
    VECTOR_FREE(&shard->log.entries);
    VECTOR_FREE(&shard->pending);
    VECTOR_FREE(&shard->steps);
}

void shards_free(RepairPlan *plan) {
    for (size_t i = 0; i < plan->shards.count; i++)
        shard_free(plan->shards.items[i]);
    VECTOR_FREE(&plan->shards);
}

bool shard_add_step(ShardRepair *shard, RepairStep step, Error *error) {
    if (step.reason)
        step.reason = shard_text(shard, "In shard %s, %s", shard->id.text, step.reason);
    if (!shard->obstacle)
        shard->obstacle = step.obstacle;
    return (step.reason && VECTOR_APPEND(&shard->steps, step)) || fail_no_memory(error);
}

static bool read_next_manifest(ShardRepair *shard, Error *error) {
    RepairPlan *plan = shard->plan;
    const NumberedNodes *files = &shard->files->manifests;
    uint64_t version = files->items[files->count - ++shard->manifests_read].number;
    ShardManifest read;
    if (!version ||
        !shard_manifest_read(plan->store, shard->shard, version, &plan->memory, &read, error))
        return !version || !error_ends_query(error);
    return !read.message || VECTOR_APPEND(&shard->history, read.message) || fail_no_memory(error);
}

bool shard_history(ShardRepair *shard, size_t place, const Pb__ShardManifest **manifest,
                   Error *error) {
    while (shard->history.count <= place && shard->manifests_read < shard->files->manifests.count)
        if (!read_next_manifest(shard, error))
            return false;
    *manifest = place < shard->history.count ? shard->history.items[place] : NULL;
    return true;
}

static bool plan_shard(RepairPlan *plan, const CensusShard *files, ShardRepair *shard,
                       Error *error) {
    const BaseTable *base = &plan->verify.base;
    const uint64_t *mark = mem_wal_compacted_generation(&base->mem_wal, files->shard.id);
    *shard = (ShardRepair){plan, files, files->shard, shard_id_format(files->shard.id),
                           mark ? *mark : 0};
    if (!write_rules_read(base->snapshot, &shard->rules, error) &&
        !plan_note(plan, &shard->no_sstables, error))
        return false;
    static bool (*const steps[])(ShardRepair *, Error *) = {recovery_plan, hidden_plan,
                                                            sstables_plan, log_plan};
    for (size_t i = 0; !shard->obstacle && i < COUNT_OF(steps); i++)
        if (!steps[i](shard, error))
            return false;
    return shard->obstacle || !shard->steps.count ||
           flags_check_writer(&base->snapshot->manifest, error) ||
           plan_note(plan, &shard->obstacle, error);
}

static bool is_shard_of_main(const RepairPlan *plan, const CensusShard *files) {
    return !files->dataset->branch && plan->verify.base.mem_wal.details &&
           (files->manifests.count || directory_may_hold_rows(files->directory));
}

// The directory of a shard may have been removed once it was compacted.
static bool has_every_shard(const RepairPlan *plan, const MemWalIndex *newer) {
    for (size_t i = 0; i < newer->mark_count; i++) {
        CompactionMark raised = newer->marks[i];
        const uint64_t *before =
            mem_wal_compacted_generation(&plan->verify.base.mem_wal, raised.shard);
        bool is_there = before && *before >= raised.generation;
        for (size_t k = 0; !is_there && k < plan->census.shards.count; k++)
            is_there = !plan->census.shards.items[k].dataset->branch &&
                       shard_id_equal(plan->census.shards.items[k].shard.id, raised.shard);
        if (!is_there)
            return false;
    }
    return true;
}

bool shards_can_go_back(RepairPlan *plan, Snapshot *older, const MemWalIndex *newer, bool *can,
                        Error *error) {
    bool ok = base_table_init(&plan->verify.base, older, error);
    for (size_t i = 0; ok && *can && i < plan->census.shards.count; i++) {
        const CensusShard *files = &plan->census.shards.items[i];
        const uint64_t *mark = mem_wal_compacted_generation(newer, files->shard.id);
        if (!mark || files->dataset->branch)
            continue;
        ShardRepair shard = {0};
        ok = plan_shard(plan, files, &shard, error);
        *can =
            shard.mark >= *mark || (!shard.obstacle && generations_of(&shard.state).last >= *mark &&
                                    (!shard.lowest_lost || shard.lowest_lost > *mark));
        shard_free(&shard);
    }
    *can = *can && has_every_shard(plan, newer);
    base_table_free(&plan->verify.base);
    plan->verify.base = (BaseTable){0};
    return ok;
}

static bool add_steps(RepairPlan *plan, const ShardRepair *shard, Error *error) {
    for (size_t i = 0; i < shard->steps.count; i++) {
        RepairStep step = shard->steps.items[i];
        step.obstacle = step.obstacle ? step.obstacle : shard->obstacle;
        if (!plan_add(plan, step, shard->files->directory->path, error))
            return false;
    }
    return true;
}

// One that needs nothing is emptied at once, so that few are in memory.
static bool plan_shard_of_main(void *context, size_t index, Error *error) {
    RepairPlan *plan = context;
    ShardRepair *shard = plan->shards.items[index];
    bool ok = plan_shard(plan, shard->files, shard, error);
    if (ok && !shard->steps.count) {
        shard_free(shard);
        *shard = (ShardRepair){0};
    }
    return ok;
}

bool shards_plan(RepairPlan *plan, Error *error) {
    for (size_t i = 0; i < plan->census.shards.count; i++) {
        const CensusShard *files = &plan->census.shards.items[i];
        if (!is_shard_of_main(plan, files))
            continue;
        ShardRepair *shard = ARENA_ARRAY(&plan->memory, ShardRepair, 1);
        if (!shard || !VECTOR_APPEND(&plan->shards, shard))
            return fail_no_memory(error);
        *shard = (ShardRepair){plan, files};
    }
    StoreTasks tasks = {plan_shard_of_main, plan, plan->shards.count,
                        plan->verify.base.mem_wal.directory.name};
    if (!store_run_tasks(plan->store, &tasks, error))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < plan->shards.count; i++)
        if (plan->shards.items[i]->steps.count)
            plan->shards.items[kept++] = plan->shards.items[i];
    plan->shards.count = kept;
    for (size_t i = 0; i < kept; i++)
        if (!add_steps(plan, plan->shards.items[i], error))
            return false;
    return true;
}

// A step back makes compacted SSTables pending again, and until then a vacuum may take them.
static bool plan_counts_on(const RepairPlan *plan, const CensusShard *files) {
    for (size_t i = 0; i < plan->shards.count; i++)
        if (plan->shards.items[i]->files == files)
            return true;
    return is_shard_of_main(plan, files) &&
           mem_wal_mark(&plan->verify.base.mem_wal, files->shard.id) <
               mem_wal_mark(&plan_main(plan)->mem_wal, files->shard.id);
}

bool shards_have_changed(RepairPlan *plan, bool *changed, Error *error) {
    StoreListing listing = {0};
    NumberedFiles versions = {0};
    bool ok = true;
    for (size_t i = 0; ok && !*changed && i < plan->census.shards.count; i++) {
        const CensusShard *files = &plan->census.shards.items[i];
        if (!plan_counts_on(plan, files))
            continue;
        ok = store_list(plan->store, shard_manifest_directory_key(files->shard).text, &listing,
                        error) &&
             shard_manifests_in(&listing, &versions, error);
        *changed = (versions.count ? versions.items[versions.count - 1].number : 0) !=
                   highest_numbered(&files->manifests).number;
    }
    store_listing_free(&listing);
    VECTOR_FREE(&versions);
    return ok;
}

static bool find_receipts(RepairPlan *plan, const CensusShard *files, ReceiptList *found,
                          Error *error) {
    const uint64_t *mark =
        mem_wal_compacted_generation(&plan->verify.base.mem_wal, files->shard.id);
    for (const Node *child = first_child(files->directory); child; child = child->next_sibling) {
        DirectoryName name;
        uint64_t generation;
        if (!node_directory_name(child, &name) ||
            !sstable_directory_name_parse(name.text, &generation) || (mark && generation <= *mark))
            continue;
        const char *directory =
            sstable_directory_key(files->shard, name.text, &plan->memory, error);
        if (!directory || !(VECTOR_APPEND(found, directory) || fail_no_memory(error)))
            return false;
    }
    return true;
}

bool shards_remove_receipts(Repair *repair, Error *error) {
    RepairPlan *plan = repair->plan;
    ReceiptList found = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < plan->census.shards.count; i++)
        ok = !is_shard_of_main(plan, &plan->census.shards.items[i]) ||
             find_receipts(plan, &plan->census.shards.items[i], &found, error);
    ok = ok && (!found.count || receipts_remove(repair->store, found.items, found.count, error));
    VECTOR_FREE(&found);
    return ok;
}

bool shards_repair(Repair *repair, Error *error) {
    for (size_t i = 0; i < repair->plan->shards.count; i++) {
        ShardRepair *shard = repair->plan->shards.items[i];
        if (!shard->obstacle && !shard_mend(repair, shard, error))
            return false;
    }
    return true;
}
