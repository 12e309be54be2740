// Commits a lost compaction again, from its transaction file. Giving it up would do no harm while
// its SSTables are there. Once a vacuum has taken them, they show that it was committed.
#include "upkeep/repair/plan.h"

static bool are_whole(RepairPlan *plan, Pb__Fragment **fragments, size_t count, bool *whole,
                      Error *error) {
    bool has_row_ids = plan->head->manifest.message->reader_flags & FLAG_STABLE_ROW_IDS;
    for (size_t i = 0; *whole && i < count; i++) {
        FragmentFaults faults;
        if (!examine_fragment(plan, plan->head, fragments[i], plan->decodes, &faults, error))
            return false;
        *whole =
            !faults.data.path && !faults.deletions.path && fragments[i]->has_row_ids == has_row_ids;
    }
    return true;
}

// A deletion file is named by the id of its fragment, and a new fragment gets another.
static bool can_renumber(const Pb__Update *update) {
    for (size_t i = 0; i < update->n_new_fragments; i++)
        if (update->new_fragments[i]->deletion_file)
            return false;
    return true;
}

bool redo_plan(RepairPlan *plan, Error *error) {
    const Pb__Update *update = plan->lost.compaction;
    plan->lost.compaction = NULL;
    if (!update || !plan->head->mem_wal || plan->no_commits || !can_renumber(update))
        return true;
    Pb__MemWalDetails details = *plan->head->mem_wal;
    MemWalIndex marks;
    details.compacted = update->compacted;
    details.n_compacted = update->n_compacted;
    bool can_go_back = true, is_whole = true;
    if (!mem_wal_index_from_details(&details, &plan->memory, &marks, error) ||
        !shards_can_go_back(plan, plan->head, &marks, &can_go_back, error))
        return false;
    if (can_go_back)
        return true;
    if (!are_whole(plan, update->new_fragments, update->n_new_fragments, &is_whole, error) ||
        !are_whole(plan, update->updated_fragments, update->n_updated_fragments, &is_whole, error))
        return false;
    plan->lost.compaction = is_whole ? update : NULL;
    return true;
}

// The version stays a Restore, which stops whoever holds an earlier one.
bool redo_apply(const Pb__Update *compaction, NextVersion *next, Error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < compaction->n_removed_fragment_ids; i++)
        ok = next_version_change_fragment(next, compaction->removed_fragment_ids[i], NULL, error);
    for (size_t i = 0; ok && i < compaction->n_updated_fragments; i++)
        ok = next_version_change_fragment(next, compaction->updated_fragments[i]->id,
                                          compaction->updated_fragments[i], error);
    for (size_t i = 0; ok && i < compaction->n_new_fragments; i++)
        ok = next_version_add_fragment(next, compaction->new_fragments[i], error);
    ok = ok && next_version_as_update(next, compaction->compacted, compaction->n_compacted, error);
    next->transaction.update = NULL;
    return ok;
}
