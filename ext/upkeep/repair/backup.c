// Takes a copy back from a backup that was stopped to the one before, which queries read already.
// The record goes last, so they read the same however far this comes.
#include "upkeep/repair/plan.h"

#include "memwal/shard/publish.h"
#include "upkeep/vacuum/key_batch.h"
#include "util/text.h"

static bool is_hidden(const RepairPlan *plan, const Node *file) {
    return plan->earlier.record && plan->earlier.veil.hides(&plan->earlier.veil, file->key);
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

static bool is_any_tag_hidden(const RepairPlan *plan) {
    for (size_t i = 0; i < plan->census.tags.count; i++) {
        const Ref *tag = &plan->census.tags.items[i];
        if (!tag->branch && tag->version > plan->earlier.record->version &&
            !text_starts_with(tag->name, RESTORE_TAG_PREFIX))
            return true;
    }
    return false;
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
        step.obstacle =
            is_any_tag_hidden(plan)
                ? "Lance has tagged a version of that call, so remove the tag with Lance first"
                : plan->no_commits;
    plan->undoes_backup = !step.obstacle;
    return (step.obstacle || plan_versions(plan, error)) &&
           plan_add(plan, step, EARLIER_BACKUP_KEY, error);
}

// A bucket has no lock. If another repair has ended, writers may be using the same names again.
static bool check_record_stands(const Repair *repair, Error *error) {
    bool gone;
    return earlier_backup_has_gone(&repair->plan->earlier, repair->store, &gone, error) &&
           (!gone || fail_as(error, ERROR_CONFLICT, "the record has gone"));
}

static bool set_aside_file(Repair *repair, const char *key, Error *error) {
    return check_record_stands(repair, error) && aside_copy(repair, key, error) &&
           check_record_stands(repair, error) &&
           store_run_all(repair->store, &(StoreRequest){STORE_DELETE, key}, 1, error);
}

// The highest go first, so that a kill leaves no gap.
static bool set_aside_hidden(Repair *repair, const NumberedNodes *files, KeyBatch *syncs,
                             Error *error) {
    for (size_t i = files->count; i-- > 0 && is_hidden(repair->plan, files->items[i].node);)
        if (!set_aside_file(repair, files->items[i].node->key, error))
            return false;
    return !files->count || key_batch_add(syncs, files->items->node->parent->key, error);
}

// A later repair could take them for flushes of this table.
static bool set_aside_sstables(Repair *repair, const CensusShard *shard, uint64_t from,
                               Error *error) {
    for (const Node *child = first_child(shard->directory); child; child = child->next_sibling) {
        DirectoryName name;
        uint64_t generation;
        if (!node_directory_name(child, &name) ||
            !sstable_directory_name_parse(name.text, &generation) || generation < from)
            continue;
        const char *key =
            sstable_directory_key(shard->shard, name.text, &repair->plan->memory, error);
        if (!key || !directory_copy(repair, key, NULL, error) ||
            !directory_remove(repair, key, error))
            return false;
    }
    return true;
}

static bool step_hint_back(Repair *repair, Shard shard, const Pb__EarlierShard *kept,
                           Error *error) {
    return kept ? check_record_stands(repair, error) &&
                      shard_hint_write(repair->store, shard, kept->manifest, false, error)
                : set_aside_file(repair, shard_hint_key(shard).text, error);
}

static bool undo_shard(Repair *repair, const CensusShard *shard, KeyBatch *syncs, Error *error) {
    RepairPlan *plan = repair->plan;
    const Pb__EarlierShard *kept = earlier_backup_shard(&plan->earlier, shard->shard.id);
    ShardManifest manifest = {0};
    if (kept && !(shard_manifest_read(repair->store, shard->shard, kept->manifest, &plan->memory,
                                      &manifest, error) &&
                  (manifest.message || fail_as(error, ERROR_CONFLICT, "a shard has changed"))))
        return false;
    ShardKey key = shard_key(shard->shard);
    const char *directory = key.text;
    uint64_t first_new = manifest.message ? manifest.message->current_generation : 0;
    return step_hint_back(repair, shard->shard, kept, error) &&
           set_aside_hidden(repair, &shard->wal, syncs, error) &&
           set_aside_hidden(repair, &shard->manifests, syncs, error) &&
           set_aside_sstables(repair, shard, first_new, error) &&
           key_batch_add(syncs, shard->directory->key, error) &&
           (kept || (store_delete_directories(repair->store, &directory, 1, error) &&
                     key_batch_add(syncs, shard->shard.directory.name, error)));
}

static bool has_no_new_file(const Census *before, const Census *now) {
    for (size_t i = 0; i < now->tree.nodes.count; i++) {
        const Node *node = now->tree.nodes.items[i];
        if (node->present && !node->is_directory &&
            !file_tree_find(&before->tree, before->tree.root, node->path))
            return false;
    }
    return true;
}

// On a disk, a backup holds the lock for as long as it runs. Elsewhere it shows by its files.
bool backup_keep_out(Repair *repair, Error *error) {
    RepairPlan *plan = repair->plan;
    if (!plan->undoes_backup)
        return true;
    Census now = {0};
    bool ok = store_lock(repair->store, STORE_LOCK_EXCLUSIVE, (Patience){0}, error) &&
              census_list(&now, repair->store, CENSUS_WHOLE, error) &&
              ((file_tree_find(&now.tree, now.tree.root, EARLIER_BACKUP_KEY) &&
                has_no_new_file(&plan->census, &now)) ||
               fail_as(error, ERROR_CONFLICT, "a backup has gone on"));
    census_free(&now);
    return ok;
}

// It comes after the Restore, since queries learn of the record only from a shard.
bool backup_undo(Repair *repair, Error *error) {
    const RepairPlan *plan = repair->plan;
    if (!plan->undoes_backup)
        return true;
    if (!plan->earlier.record)
        return earlier_backup_remove(repair->store, error);
    KeyBatch syncs = {repair->store, STORE_SYNC};
    bool ok = key_batch_add(&syncs, VERSIONS_DIRECTORY, error);
    for (size_t i = 0; ok && i < plan->census.shards.count; i++)
        ok = plan->census.shards.items[i].dataset->branch ||
             undo_shard(repair, &plan->census.shards.items[i], &syncs, error);
    ok = ok && key_batch_run(&syncs, error) && earlier_backup_remove(repair->store, error) &&
         aside_move(repair, BACKUP_SOURCE_KEY, error);
    key_batch_free(&syncs);
    return ok;
}
