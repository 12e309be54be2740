// An SSTable leaves the list once no version needs it, and its directory goes a while later.
#include "memwal/upkeep/vacuum/sstables.h"

#include "memwal/upkeep/vacuum/history.h"
#include "memwal/upkeep/vacuum/inventory.h"

#include <inttypes.h>

static bool is_regular(const Pb__ShardManifest *manifest) {
    uint64_t previous = 0, named;
    for (size_t i = 0; i < manifest->n_sstables; i++) {
        const Pb__Sstable *entry = manifest->sstables[i];
        if (entry->generation <= previous || entry->generation >= manifest->current_generation ||
            !sstable_directory_name_parse(entry->path, &named) || named != entry->generation)
            return false;
        previous = entry->generation;
    }
    return true;
}

bool sstables_check_generations(ShardPlan *plan, Error *error) {
    const Pb__ShardManifest *latest = plan->latest.message;
    if (!is_regular(latest))
        return shard_plan_pass_over(
            plan, "the shard lists SSTables out of order, or not under their generations' names",
            error);
    if (plan->mark >= size_max(latest->current_generation, 1))
        return shard_plan_pass_over(
            plan, "the shard is marked as compacted beyond the generations that it has written",
            error);
    uint64_t covered = plan->mark;
    for (size_t i = 0; i < latest->n_sstables; i++)
        covered += latest->sstables[i]->generation == covered + 1;
    return covered + 1 >= latest->current_generation ||
           shard_plan_pass_over(plan,
                                arena_printf(&plan->memory,
                                             "the shard has a gap: generation %" PRIu64
                                             " is neither listed nor compacted",
                                             covered + 1),
                                error);
}

// Without the versions, all that is known of a compaction's time is that it came after the flush.
static const char *reason_to_list(const ShardPlan *plan, const Retention *retention,
                                  const Pb__ShardManifest *settled, uint64_t generation) {
    const char *reason = retention_reason(retention, plan->latest.shard.id, generation);
    if (!reason && retention->has_unknown_past && generation >= settled->current_generation)
        return "it was flushed during the grace period";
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

bool sstables_judge(ShardPlan *plan, const Retention *retention, const Pb__ShardManifest *settled,
                    Error *error) {
    const Pb__ShardManifest *latest = plan->latest.message, *earlier = latest;
    const GarbageList *sstables = &plan->garbage[GARBAGE_SSTABLE];
    const GarbageList *leftovers = &plan->garbage[GARBAGE_LEFTOVER];
    while (plan->entries_to_trim < latest->n_sstables &&
           !reason_to_list(plan, retention, settled,
                           latest->sstables[plan->entries_to_trim]->generation))
        plan->entries_to_trim++;
    if (sstables->count &&
        !history_before(plan, grace_at_most(plan->grace, UNLISTED_SSTABLE_SECONDS), &earlier,
                        error))
        return false;
    for (size_t i = 0; i < sstables->count; i++) {
        Garbage *sstable = &sstables->items[i];
        garbage_keep(sstable, reason_to_list(plan, retention, settled, sstable->number));
        garbage_keep(sstable, reason_to_linger(plan, earlier, sstable->number));
    }
    for (size_t i = 0; i < leftovers->count; i++) {
        Garbage *leftover = &leftovers->items[i];
        if (leftover->is_directory && leftover->number >= latest->current_generation)
            garbage_keep(leftover, "a flush may still publish it; it can go after the next one");
    }
    return true;
}
