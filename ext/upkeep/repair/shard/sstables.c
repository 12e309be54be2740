// Decides the fate of each generation above the mark: its SSTable is whole, or is made again from
// the WAL entries that it was flushed from, or is given up.
#include "upkeep/repair/shard/shard.h"

#include "memwal/shard/backlog.h"

enum {
    MOST_UNLISTED = 10000
};

static void plan_loss(ShardRepair *shard, Pending *pending, const Run *run, RepairStep *step) {
    uint64_t rows = pending->entry.physical_rows;
    step->gives_up = true;
    step->lost_rows = (Count){rows - size_min(run->rows, rows), !rows};
    shard->lowest_lost = shard->lowest_lost ? shard->lowest_lost : pending->entry.generation;
    if (!run->rows) {
        pending->fate = FATE_GIVEN_UP;
        shard->compacts = true;
        step->obstacle = shard->no_sstables ? shard->no_sstables
                         : shard->renumbers ? "that is not done to a shard with hidden SSTables"
                                            : shard->plan->no_commits;
    }
    if (run->has_misfits)
        step->obstacle = code_why_not_repaired(CODE_WAL_ENTRY_UNREADABLE);
    step->reason = shard_text(
        shard,
        "the SSTable of generation %" PRIu64
        " is damaged or gone, and so are %s WAL entries. That gives up %s, deletes among them, and "
        "%s",
        pending->entry.generation, run->rows ? "some of its" : "its",
        rows ? phrase_count(step->lost_rows.value, "written row").text : "its rows",
        run->rows ? "the others make a new SSTable" : "the shard will be compacted past it");
}

static bool plan_damaged(ShardRepair *shard, Pending *pending, SstableState state, Error *error) {
    uint64_t generation = pending->entry.generation;
    RepairStep step = {state == SSTABLE_INDEX_DAMAGED ? CODE_PK_INDEX_MISSING
                       : pending->entry.path[0]       ? CODE_SSTABLE_MISSING
                                                      : CODE_GENERATION_GAP};
    Run run;
    if (!run_find(shard, &pending->entry, &run, error))
        return false;
    // Lance's cursor can trail its SSTable, and before release 12 it recorded no rows.
    bool is_counted = pending->entry.physical_rows != 0;
    if (state == SSTABLE_INDEX_DAMAGED && !(is_counted && run_is_whole(&run, &pending->entry))) {
        shard->compacts = true;
        step.obstacle = shard->plan->no_commits;
        step.reason = shard_text(shard,
                                 "an index of generation %" PRIu64
                                 " is damaged or gone. Its rows are whole, and will be compacted",
                                 generation);
        return shard_add_step(shard, step, error);
    }
    *pending = (Pending){pending->entry, FATE_REBUILT, run.first, run.last};
    shard->changes_list = true;
    step.gives_up = step.lost_rows.unknown = !is_counted;
    if (run_is_whole(&run, &pending->entry))
        step.reason =
            shard_text(shard,
                       "the SSTable of generation %" PRIu64
                       " is damaged or gone, and will be made again from the %s in the WAL%s",
                       generation, phrase_count(run.rows, "row").text,
                       is_counted ? "" : ", though nothing records whether it had more");
    else
        plan_loss(shard, pending, &run, &step);
    return shard_add_step(shard, step, error);
}

static bool plan_generation(ShardRepair *shard, const Pb__Sstable *entry, bool is_listed,
                            Error *error) {
    RepairPlan *plan = shard->plan;
    Pending *pending = VECTOR_PUSH(&shard->pending);
    if (!pending)
        return fail_no_memory(error);
    pending->entry = *entry;
    bool is_vouched_for = !plan->decodes && is_listed && !shard->renumbers && !shard->recovers &&
                          plan_main(plan)->head_is_latest &&
                          entry->generation > shard->files->compaction_mark &&
                          !plan_has_error(plan, shard->files->directory->path);
    SstableState state = is_vouched_for ? SSTABLE_SOUND : SSTABLE_ROWS_DAMAGED;
    if (!is_vouched_for && entry->path[0] && !sstable_examine(shard, entry, &state, error))
        return false;
    shard->changes_list |= !is_listed;
    if (state == SSTABLE_INDEX_DAMAGED || state == SSTABLE_ROWS_DAMAGED)
        return plan_damaged(shard, pending, state, error);
    if (state == SSTABLE_SOUND && is_listed)
        return true;
    RepairStep step = {CODE_GENERATION_GAP};
    if (state == SSTABLE_IN_DOUBT)
        step = (RepairStep){CODE_SSTABLE_UNREADABLE, NULL,
                            "it may be whole, and of another schema or format, or another SSTable: "
                            "put the right one back, or move it away to have it made again",
                            .lost_rows.unknown = true};
    step.reason = shard_text(shard, "the SSTable of generation %" PRIu64 " %s", entry->generation,
                             step.obstacle ? "is not what the shard expects"
                                           : "is whole but not listed, and will be listed again");
    return shard_add_step(shard, step, error);
}

// A vacuum takes an SSTable off the list some time before it deletes it.
static bool plan_unlisted(ShardRepair *shard, uint64_t generation, Error *error) {
    Pb__Sstable entry = PB__SSTABLE__INIT;
    entry.has_generation = true;
    entry.generation = generation;
    const Pb__ShardManifest *older = &shard->state;
    for (size_t place = 0; older && older->current_generation > generation && !entry.path[0];) {
        if (!shard_history(shard, place++, &older, error))
            return false;
        for (size_t i = 0; older && i < older->n_sstables; i++)
            if (older->sstables[i]->generation == generation)
                entry = *older->sstables[i];
    }
    return plan_generation(shard, &entry, false, error);
}

bool sstables_plan(ShardRepair *shard, Error *error) {
    const Pb__ShardManifest *state = &shard->state;
    for (size_t i = 0; i <= state->n_sstables; i++) {
        GenerationGap gap = generation_gap_above(generation_gap_before(state, i), shard->mark);
        if (gap.last - gap.first > MOST_UNLISTED)
            return shard_add_step(
                shard,
                (RepairStep){CODE_GENERATION_GAP, "generations are neither listed nor compacted",
                             "they are too many to have been flushed: if they had no rows, call "
                             "lance_compact with accept_gap=true",
                             .lost_rows.unknown = true},
                error);
        for (uint64_t generation = gap.first; gap.first && generation <= gap.last; generation++)
            if (!plan_unlisted(shard, generation, error))
                return false;
        if (i < state->n_sstables &&
            (shard->renumbers || state->sstables[i]->generation > shard->mark) &&
            !plan_generation(shard, state->sstables[i], true, error))
            return false;
    }
    return true;
}
