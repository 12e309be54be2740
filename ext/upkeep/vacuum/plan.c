// The memory of a plan, and the changes that concern all of it.
#include "upkeep/vacuum/plan.h"

void shard_plan_free(ShardPlan *plan) {
    for (size_t kind = 0; kind < GARBAGE_KIND_COUNT; kind++)
        VECTOR_FREE(&plan->garbage[kind]);
    VECTOR_FREE(&plan->sstables_read);
    VECTOR_FREE(&plan->receipts);
    arena_free(&plan->memory);
    *plan = (ShardPlan){0};
}

Garbage *shard_plan_add(ShardPlan *plan, GarbageKind kind, const char *directory,
                        const StoreEntry *entry, uint64_t number, Error *error) {
    char *key = arena_allocate(&plan->memory, strlen(directory) + strlen(entry->name) + sizeof "/");
    Garbage *garbage = key ? VECTOR_PUSH(&plan->garbage[kind]) : NULL;
    if (!garbage) {
        fail_no_memory(error);
        return NULL;
    }
    stpcpy(stpcpy(stpcpy(key, directory), "/"), entry->name);
    *garbage = (Garbage){.key = key, .number = number, .is_directory = entry->is_directory};
    if (!entry->is_directory) {
        garbage->info = entry->info;
        garbage->file_count = 1;
    }
    return garbage;
}

bool shard_plan_pass_over(ShardPlan *plan, const char *reason, Error *error) {
    if (!reason)
        return fail_no_memory(error);
    if (!plan->passed_over)
        plan->passed_over = reason;
    plan->entries_to_trim = plan->receipts.count = 0;
    for (size_t kind = 0; kind < GARBAGE_KIND_COUNT; kind++)
        for (size_t i = 0; i < plan->garbage[kind].count; i++)
            plan->garbage[kind].items[i].reason = plan->passed_over;
    return true;
}

bool shard_plan_has_work(const ShardPlan *plan) {
    for (size_t kind = 0; kind < GARBAGE_KIND_COUNT; kind++)
        for (size_t i = 0; i < plan->garbage[kind].count; i++)
            if (!plan->garbage[kind].items[i].reason ||
                plan->garbage[kind].items[i].freed_by_emptying)
                return true;
    return plan->entries_to_trim > 0;
}
