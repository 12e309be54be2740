// Damaged manifests, the tags that lead nowhere, and the hint.
//
// Whoever holds an older version goes by the versions after it, and would miss one that is moved
// away. So a Restore comes first, under a number that was never used, which stops every such
// writer.
#include "upkeep/repair/plan.h"

#include "table/commit/commit.h"

static bool plan_hint(RepairPlan *plan, Error *error) {
    const Problem *wrong = plan_find(plan, CODE_VERSION_HINT_WRONG, VERSION_HINT_KEY);
    if (!wrong || plan->restores)
        return true;
    plan->writes_hint = true;
    RepairStep step = {CODE_VERSION_HINT_WRONG,
                       plan_text(plan, "The version hint is wrong, and will name version %" PRIu64,
                                 snapshot_version(plan->head))};
    return plan_add(plan, step, NULL, error);
}

static bool may_hide_shards(const RepairPlan *plan) {
    const Dataset *main = plan_main(plan);
    MemWalDirectory parsed;
    for (const Node *child = first_child(main->root); child; child = child->next_sibling)
        if (is_mem_wal_directory(child, &parsed) && directory_may_hold_rows(child) &&
            (!main->mem_wal.details || strcmp(parsed.name, main->mem_wal.directory.name) != 0))
            return !plan->lost.mem_wal;
    return false;
}

static const char *describe_loss(RepairPlan *plan, Count rows) {
    if (may_hide_shards(plan))
        return "an unknown number of rows, and no reader will see those in a MemWAL directory that "
               "the version does not use";
    return rows.unknown ? "an unknown number of rows"
                        : plan_text(plan, "%s written", phrase_count(rows.value, "row").text);
}

static bool plan_newest(RepairPlan *plan, const char *obstacle, Error *error) {
    uint64_t good = snapshot_version(plan->head), last = plan->lost.last;
    RepairStep step = {CODE_MANIFEST_UNREADABLE, .obstacle = obstacle, .gives_up = true,
                       .lost_rows = plan->lost.rows};
    step.lost_rows.unknown |= may_hide_shards(plan);
    const char *loss = describe_loss(plan, step.lost_rows);
    step.reason = !loss
                      ? NULL
                      : plan_text(plan,
                                  "The manifests after version %" PRIu64
                                  " are empty, cut or gone. Restoring it as version %" PRIu64
                                  " gives up %s with %s; what they deleted or replaced comes back",
                                  good, last + 1, phrase_count(last - good, "commit").text, loss);
    if (plan->lost.compaction)
        step.reason = plan_text(plan,
                                "The manifest of version %" PRIu64
                                " is empty, cut or gone. It is taken to be "
                                "the compaction of the one transaction file that is left, which "
                                "has the only copy of its rows and will be committed again",
                                last);
    plan->restores = !obstacle;
    return plan_add(plan, step, NULL, error);
}

// Sets `*all_are_cut` for those above the head.
static bool find_cut(RepairPlan *plan, bool *all_are_cut, Error *error) {
    const NumberedNodes *history = &plan_main(plan)->history;
    *all_are_cut = true;
    for (size_t i = 0; i < history->count; i++) {
        Node *file = history->items[i].node;
        bool is_cut = false;
        if (file->damage && !examine_manifest_end(plan, file->key, &is_cut, error))
            return false;
        *all_are_cut &= is_cut || history->items[i].number <= snapshot_version(plan->head);
        if (is_cut && !node_push(&plan->set_aside, file, error))
            return false;
    }
    return true;
}

static bool plan_older(RepairPlan *plan, Error *error) {
    uint64_t head = snapshot_version(plan->head), operation = 0;
    size_t older = 0;
    Version version;
    for (size_t i = 0; i < plan->set_aside.count; i++) {
        const Node *file = plan->set_aside.items[i];
        older += version_name_parse(file->name, &version) && version.number < head;
        if (!plan_cover(plan, file->path, error))
            return false;
    }
    if (!older)
        return true;
    if (!manifest_operation(&plan->head->manifest, &operation, error) && error_ends_query(error))
        return false;
    RepairStep step = {CODE_MANIFEST_UNREADABLE,
                       plan_text(plan,
                                 "The history has %s whose manifest is empty or cut, which will be "
                                 "set aside",
                                 phrase_count(older, "old version").text),
                       plan->no_commits};
    plan->restores |= !step.obstacle && operation != OPERATION_RESTORE;
    return plan_add(plan, step, NULL, error);
}

static bool is_set_aside(const RepairPlan *plan, const Node *file) {
    for (size_t i = 0; i < plan->set_aside.count; i++)
        if (plan->set_aside.items[i] == file)
            return true;
    return false;
}

static bool plan_tag(RepairPlan *plan, const Ref *tag, Error *error) {
    Node *file = file_tree_find(&plan->census.tree, plan->census.tree.root, tag->key);
    bool dangles = !tag->error && !tag->branch &&
                   (plan_find(plan, CODE_REF_DANGLING, tag->key) ||
                    is_set_aside(plan, census_find_version(&plan->census, NULL, tag->version)));
    if (!file || (!tag->error && !dangles))
        return true;
    RepairStep step = {dangles ? CODE_REF_DANGLING : CODE_REF_UNREADABLE,
                       plan_text(plan, "The tag '%s' %s, and will be set aside", tag->name,
                                 dangles ? "names a version that is lost"
                                         : "cannot be read, so its version is not known"),
                       .gives_up = true};
    return node_push(&plan->set_aside, file, error) && plan_add(plan, step, file->path, error);
}

bool manifests_plan(RepairPlan *plan, bool *goes_on, Error *error) {
    if (!lost_commits_find(plan, &plan->lost, error) || !find_cut(plan, goes_on, error))
        return false;
    if (!*goes_on) {
        plan->set_aside.count = 0;
        return true;
    }
    bool has_lost = plan->lost.last > snapshot_version(plan->head);
    if ((has_lost && !(redo_plan(plan, error) && plan_newest(plan, plan->no_commits, error))) ||
        !plan_older(plan, error))
        return false;
    if (plan->no_commits)
        plan->set_aside.count = 0;
    *goes_on = !has_lost || !plan->no_commits;
    for (size_t i = 0; *goes_on && i < plan->census.tags.count; i++)
        if (!plan_tag(plan, &plan->census.tags.items[i], error))
            return false;
    if (!plan->lost.compaction)
        return !*goes_on || plan_hint(plan, error);
    *goes_on = false;
    return plan_cover(plan, plan_main(plan)->mem_wal.directory.name, error);
}

static bool apply(void *context, NextVersion *next, Error *error) {
    const RepairPlan *plan = context;
    const LostCommits *lost = &plan->lost;
    next->number = lost->last + 1;
    next->missing_versions = lost->last - highest_numbered(&plan_main(plan)->history).number;
    next->next_fragment_id =
        size_max(next->next_fragment_id, lost->next_fragment_id) + lost->fragment_ids;
    if (next->message.reader_flags & FLAG_STABLE_ROW_IDS &&
        !checked_add(next->message.next_row_id, lost->row_ids, &next->message.next_row_id))
        return fail(error, "no row id is left");
    return (next->number <= INT64_MAX || fail(error, "no version number is left")) &&
           next_version_as_restore(next, plan->target, error) &&
           (!lost->compaction || redo_apply(lost->compaction, next, error)) &&
           (!lost->mem_wal || next_version_add_index(next, lost->mem_wal, error));
}

// Beside a gap in the versions, a hint that is too low lets Lance make one of them again.
static bool write_hint(Repair *repair, Error *error) {
    if (!repair->store->traits.has_directories && !plan_main(repair->plan)->hint.exists)
        return true;
    Buffer hint = {0};
    buffer_printf(&hint, "{\"version\":%" PRIu64 "}", repair->version);
    bool ok =
        buffer_check(&hint, error) &&
        store_put(repair->store, STORE_REPLACE, VERSION_HINT_KEY, buffer_bytes(&hint), error) &&
        (store_run_all(repair->store, &(StoreRequest){STORE_SYNC, VERSION_HINT_KEY}, 1, error) ||
         error->kind == ERROR_ABSENT); // a commit removes the hint before it writes its own
    buffer_free(&hint);
    return ok;
}

bool manifests_repair(Repair *repair, Error *error) {
    RepairPlan *plan = repair->plan;
    Operation operation = {plan, .apply = apply, .base = plan->head,
                           .no_catalog = repair->options.no_catalog};
    Committed committed = {repair->version};
    if (plan->restores && !(shards_remove_receipts(repair, error) &&
                            commit(repair->store, &operation, &committed, error)))
        return false;
    repair->version = committed.version;
    if ((plan->restores || plan->writes_hint || plan->set_aside.count) &&
        !write_hint(repair, error))
        return false;
    // The tags go first, so that a kill leaves none that dangles.
    for (size_t i = plan->set_aside.count; i-- > 0;)
        if (!aside_move(repair, plan->set_aside.items[i]->key, error))
            return false;
    return true;
}
