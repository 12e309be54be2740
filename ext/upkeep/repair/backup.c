// Takes a copy back from a backup that was stopped to the one before, which queries read already.
// The record goes last, so they read the same however far this comes.
#include "upkeep/repair/plan.h"

#include "memwal/shard/publish.h"
#include "upkeep/vacuum/key_batch.h"

static bool is_hidden(const RepairPlan *plan, const Node *file) {
    return plan->earlier.veil.hides(&plan->earlier.veil, file->key);
}

// The numbers of its versions must not be used again, so they make way for a Restore.
static bool plan_versions(RepairPlan *plan, Error *error) {
    const NumberedNodes *history = &plan_main(plan)->history;
    for (size_t i = 0; i < history->count; i++)
        if (is_hidden(plan, history->items[i].node) &&
            !node_push(&plan->set_aside, history->items[i].node, error))
            return false;
    if (!plan->set_aside.count)
        return true;
    plan->restores = true;
    plan->lost.last = highest_numbered(history).number;
    snapshot_release(plan->target);
    plan->target = snapshot_retain(plan->earlier.version);
    return base_table_init(&plan->verify.base, plan->target, error);
}

bool backup_plan(RepairPlan *plan, bool *goes_on, Error *error) {
    if (!plan_find(plan, CODE_BACKUP_UNFINISHED, EARLIER_BACKUP_KEY))
        return true;
    *goes_on = false;
    EarlierBackup *earlier = &plan->earlier;
    RepairStep step = {CODE_BACKUP_UNFINISHED,
                       "A backup to this place has not finished, and is best run again. Otherwise "
                       "what it has added will be set aside. That leaves the rows that queries "
                       "read now, in a table that takes no more backups",
                       .gives_up = true, .lost_rows.unknown = true};
    if (!(earlier_backup_read(earlier, plan->store, error) &&
          earlier_backup_check(earlier, plan->store, error)) &&
        !plan_note(plan, &step.obstacle, error))
        return false;
    if (!step.obstacle && earlier->version &&
        snapshot_version(earlier->version) != snapshot_version(plan->head))
        step.obstacle = plan->no_commits;
    plan->undoes_backup = !step.obstacle;
    return (step.obstacle || plan_versions(plan, error)) &&
           plan_add(plan, step, EARLIER_BACKUP_KEY, error);
}

// The highest go first, so that a kill leaves no gap.
static bool set_aside_hidden(Repair *repair, const NumberedNodes *files, KeyBatch *syncs,
                             Error *error) {
    for (size_t i = files->count; i-- > 0 && is_hidden(repair->plan, files->items[i].node);)
        if (!aside_move(repair, files->items[i].node->key, error))
            return false;
    return !files->count || key_batch_add(syncs, files->items->node->parent->key, error);
}

static bool undo_shard(Repair *repair, const CensusShard *shard, KeyBatch *syncs, Error *error) {
    const Pb__EarlierShard *kept = earlier_backup_shard(&repair->plan->earlier, shard->shard.id);
    return (kept ? shard_hint_write(repair->store, shard->shard, kept->manifest, false, error)
                 : aside_move(repair, shard_hint_key(shard->shard).text, error)) &&
           set_aside_hidden(repair, &shard->wal, syncs, error) &&
           set_aside_hidden(repair, &shard->manifests, syncs, error);
}

// On a disk, a backup holds the lock for as long as it runs.
bool backup_keep_out(Repair *repair, Error *error) {
    StoreInfo info;
    if (!repair->plan->undoes_backup)
        return true;
    if (!store_lock(repair->store, STORE_LOCK_EXCLUSIVE, (Patience){0}, error))
        return false;
    bool is_there = store_stat(repair->store, EARLIER_BACKUP_KEY, &info, error);
    return (is_there || error->kind == ERROR_ABSENT) &&
           ((is_there && store_info_equal(info, repair->plan->earlier.info)) ||
            fail_as(error, ERROR_CONFLICT, "the backup has finished"));
}

bool backup_undo_shards(Repair *repair, Error *error) {
    const RepairPlan *plan = repair->plan;
    if (!plan->undoes_backup || !plan->earlier.record)
        return true;
    KeyBatch syncs = {repair->store, STORE_SYNC};
    bool ok = true;
    for (size_t i = 0; ok && i < plan->census.shards.count; i++)
        ok = plan->census.shards.items[i].dataset->branch ||
             undo_shard(repair, &plan->census.shards.items[i], &syncs, error);
    ok = ok && key_batch_run(&syncs, error);
    key_batch_free(&syncs);
    return ok;
}

bool backup_undo_end(Repair *repair, Error *error) {
    return !repair->plan->undoes_backup ||
           (store_run_all(repair->store, &(StoreRequest){STORE_SYNC, VERSIONS_DIRECTORY}, 1,
                          error) &&
            earlier_backup_remove(repair->store, error));
}
