// An SSTable leaves the list once no version needs it, and its directory goes a while later.
#include "upkeep/vacuum/steps.h"

#include "memwal/shard/backlog.h"
#include "memwal/sstable/receipt.h"
#include "store/prefetch.h"

#include <inttypes.h>

static bool has_regular_names(const Pb__ShardManifest *manifest) {
    for (size_t i = 0; i < manifest->n_sstables; i++) {
        uint64_t named;
        if (!sstable_directory_name_parse(manifest->sstables[i]->path, &named) ||
            named != manifest->sstables[i]->generation)
            return false;
    }
    return true;
}

bool sstables_check_generations(ShardPlan *plan, Error *error) {
    Generations listed = generations_of(plan->latest.message);
    GenerationGap gap = generation_gap_above(listed.gap, plan->mark);
    const char *reason;
    if (!listed.is_ordered || !has_regular_names(plan->latest.message))
        reason = "the shard lists SSTables out of order, or not under their generations' names";
    else if (plan->mark > listed.last)
        reason = "the shard is marked as compacted beyond the generations that it has written";
    else if (gap.first)
        reason = arena_printf(&plan->memory,
                              "the shard has a gap: generation %" PRIu64
                              " is neither listed nor compacted",
                              gap.first);
    else
        return true;
    return shard_plan_pass_over(plan, reason, error);
}

typedef struct {
    ShardPlan *plan;
    const Retention *retention;
    uint64_t dated; // with an unknown past, the last generation compacted before the grace period
} Judge;

// The list runs from the newest of the shard's first `count` entries to the oldest.
typedef struct {
    const ShardManifest *manifest;
    size_t count;
} Receipts;

static const Pb__Sstable *entry_of_receipt(const Receipts *receipts, size_t item) {
    return receipts->manifest->message->sstables[receipts->count - 1 - item];
}

static bool plan_receipt(const void *context, size_t item, PrefetchPlan *plan, Error *error) {
    const Receipts *receipts = context;
    const char *directory = sstable_directory_key(
        receipts->manifest->shard, entry_of_receipt(receipts, item)->path, plan->keys, error);
    plan->request->operation = STORE_STAT;
    plan->request->key = directory ? receipt_key(directory, plan->keys) : NULL;
    return directory && (plan->request->key || fail_no_memory(error));
}

// Without the versions, only a receipt says when a compaction was. It came after the flush.
static bool date_by_receipts(Judge *judge, const Pb__ShardManifest *settled, Error *error) {
    const ShardPlan *plan = judge->plan;
    const Pb__ShardManifest *latest = plan->latest.message;
    Receipts receipts = {&plan->latest};
    while (receipts.count < latest->n_sstables &&
           latest->sstables[receipts.count]->generation <= plan->mark &&
           latest->sstables[receipts.count]->generation < settled->current_generation)
        receipts.count++;
    Prefetch ahead = {0};
    PrefetchList list = {plan->store, receipts.count, plan_receipt, &receipts};
    bool ok = true;
    for (size_t i = 0; ok && !judge->dated && i < receipts.count; i++) {
        const StoreRequest *receipt = prefetch_get_or_absent(&ahead, &list, i, error);
        ok = receipt != NULL;
        if (ok && receipt->error.kind == ERROR_NONE && grace_has_passed(plan->grace, receipt->info))
            judge->dated = entry_of_receipt(&receipts, i)->generation;
    }
    prefetch_free(&ahead);
    return ok;
}

static const char *reason_to_list(const Judge *judge, uint64_t generation) {
    const ShardManifest *latest = &judge->plan->latest;
    bool is_listed = listed_sstable(latest->message, generation);
    const char *reason = retention_reason(judge->retention, latest->shard.id, generation);
    if (!reason && is_listed && judge->retention->has_unknown_past && generation > judge->dated)
        return "it may have been compacted during the grace period, of which Lance's cleanup has "
               "removed versions";
    return reason;
}

static const char *reason_to_linger(const ShardPlan *plan, const Pb__ShardManifest *earlier,
                                    uint64_t generation) {
    if (plan->grace.seconds == 0)
        return NULL;
    if (listed_sstable(plan->latest.message, generation))
        return "this vacuum takes it off the shard's list, and a later one deletes it";
    if (generation >= earlier->current_generation || listed_sstable(earlier, generation))
        return "it left the shard's list so recently that a reader may still use it";
    return NULL;
}

void sstables_keep_listed(ShardPlan *plan, const char *reason) {
    const GarbageList *sstables = &plan->garbage[GARBAGE_SSTABLE];
    plan->entries_to_trim = 0;
    for (size_t i = 0; i < sstables->count; i++)
        if (listed_sstable(plan->latest.message, sstables->items[i].number))
            sstables->items[i].reason = reason;
}

bool sstables_judge(ShardPlan *plan, const Retention *retention, const Pb__ShardManifest *settled,
                    Error *error) {
    Judge judge = {plan, retention};
    if (retention->has_unknown_past && !date_by_receipts(&judge, settled, error))
        return false;
    const Pb__ShardManifest *latest = plan->latest.message, *earlier = latest;
    const GarbageList *sstables = &plan->garbage[GARBAGE_SSTABLE];
    const GarbageList *leftovers = &plan->garbage[GARBAGE_LEFTOVER];
    while (plan->entries_to_trim < latest->n_sstables &&
           !reason_to_list(&judge, latest->sstables[plan->entries_to_trim]->generation))
        plan->entries_to_trim++;
    if (sstables->count &&
        !history_before(plan, grace_at_most(plan->grace, UNLISTED_SSTABLE_SECONDS), &earlier,
                        error))
        return false;
    for (size_t i = 0; i < sstables->count; i++) {
        Garbage *sstable = &sstables->items[i];
        garbage_keep(sstable, reason_to_list(&judge, sstable->number));
        garbage_keep(sstable, reason_to_linger(plan, earlier, sstable->number));
    }
    for (size_t i = 0; i < leftovers->count; i++) {
        Garbage *leftover = &leftovers->items[i];
        if (leftover->is_directory && leftover->number >= latest->current_generation)
            garbage_keep(leftover, "a flush may still publish it; it can go after the next one");
    }
    return true;
}
