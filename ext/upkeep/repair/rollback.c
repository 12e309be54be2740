// Looks for an older version that is whole and has the rows of the damaged fragments. It steps back
// over commits that only moved rows, and over those that brought a damaged file themselves, as a
// power cut leaves Lance's newest.
#include "upkeep/repair/plan.h"

#include "table/commit/next_version.h"
#include "util/hash.h"
#include "util/order.h"

enum {
    MOST_STEPS_BACK = 100
};

typedef struct {
    uint64_t id;
    uint64_t files; // a hash of their names
    Count live_rows;
} Outline;

typedef struct {
    RepairPlan *plan;
    PastVersion past;
    VECTOR(const char *) damaged;
    VECTOR(Outline) fragments;
} Candidate;

typedef struct {
    bool moved_rows;   // a commit that is undone merged fragments or SSTables
    bool loses_commit; // one did more
    bool changed_rows; // and replaced values that the older version has
} Undone;

static void candidate_free(Candidate *candidate) {
    snapshot_release(candidate->past.snapshot);
    VECTOR_FREE(&candidate->damaged);
    VECTOR_FREE(&candidate->fragments);
    *candidate = (Candidate){candidate->plan};
}

static bool add_fragment(void *context, const Pb__Fragment *fragment, Error *error) {
    Candidate *candidate = context;
    FragmentFaults faults;
    const Pb__DeletionFile *deletions = fragment->deletion_file;
    uint64_t deleted = deletions ? deletions->deleted_rows : 0, rows = fragment->physical_rows;
    Outline outline = {
        fragment->id, 0, {rows - size_min(deleted, rows), !rows || (deletions && !deleted)}};
    for (size_t i = 0; i < fragment->n_files; i++)
        outline.files = key_hash(outline.files, bytes_of_text(fragment->files[i]->path));
    return examine_fragment(candidate->plan, candidate->past.snapshot, fragment,
                            candidate->plan->decodes, &faults, error) &&
           (((!faults.data.path || VECTOR_APPEND(&candidate->damaged, faults.data.path)) &&
             (!faults.deletions.path ||
              VECTOR_APPEND(&candidate->damaged, faults.deletions.path)) &&
             VECTOR_APPEND(&candidate->fragments, outline)) ||
            fail_no_memory(error));
}

static bool candidate_open(Candidate *candidate, uint64_t version, Error *error) {
    candidate_free(candidate);
    bool ok = past_version_open(candidate->plan, version, &candidate->past, error) &&
              (!candidate->past.snapshot || fragments_visit(&candidate->past.snapshot->manifest,
                                                            add_fragment, candidate, error));
    VECTOR_SORT(&candidate->fragments, order_by_u64);
    return ok;
}

static bool brings_damage(const Candidate *newer, const Candidate *older) {
    for (size_t i = 0; i < newer->damaged.count; i++) {
        size_t k = 0;
        while (k < older->damaged.count &&
               strcmp(older->damaged.items[k], newer->damaged.items[i]) != 0)
            k++;
        if (k == older->damaged.count)
            return true;
    }
    return false;
}

static bool only_moves_rows(const PastVersion *past) {
    return past->operation == OPERATION_REWRITE ||
           (past->operation == OPERATION_UPDATE && past->is_ours &&
            past->transaction->update->n_compacted);
}

static bool can_undo(const Candidate *newer, const Candidate *older, Undone *undone) {
    uint64_t operation = newer->past.operation;
    if (!older->past.snapshot || !operation || operation == OPERATION_RESTORE ||
        operation == OPERATION_OVERWRITE)
        return false;
    if (operation == OPERATION_RESERVE || operation == OPERATION_CREATE_INDEX)
        return true;
    bool moves = only_moves_rows(&newer->past);
    undone->moved_rows |= moves;
    undone->loses_commit |= !moves;
    undone->changed_rows |=
        !moves && operation != OPERATION_APPEND && operation != OPERATION_DELETE;
    return (moves || brings_damage(newer, older)) && !(undone->moved_rows && undone->loses_commit);
}

static bool has_every_index(Snapshot *version, Snapshot *other, bool *has, Error *error) {
    const Pb__IndexSection *wanted;
    const Pb__Index *found = NULL;
    bool ok = manifest_indices(&other->manifest, &wanted, error);
    for (size_t i = 0; ok && *has && i < wanted->n_indices; i++) {
        ok = manifest_find_index(&version->manifest, wanted->indices[i]->name, &found, error);
        *has = found != NULL;
    }
    return ok;
}

static bool is_like_head(RepairPlan *plan, Snapshot *older, bool *is_like, Error *error) {
    Snapshot *head = plan->head;
    *is_like = !head->mem_wal ||
               (older->mem_wal && strcmp(older->mem_wal->dir_id, head->mem_wal->dir_id) == 0);
    if (!next_version_check(&older->manifest, error)) {
        *is_like = false;
        return !error_ends_query(error);
    }
    return has_every_index(older, head, is_like, error) &&
           has_every_index(head, older, is_like, error) &&
           (!*is_like ||
            shards_can_go_back(plan, older, &plan_main(plan)->mem_wal, is_like, error));
}

static Count rows_written_since(const Candidate *head, const Candidate *older) {
    Count rows = {0};
    for (size_t i = 0; i < head->fragments.count; i++) {
        const Outline *now = &head->fragments.items[i];
        const Outline *then = VECTOR_SEARCH(&older->fragments, &now->id, order_by_u64);
        if (!then || then->files != now->files)
            count_add(&rows, now->live_rows);
    }
    return rows;
}

static bool choose(RepairPlan *plan, const Candidate *head, const Candidate *whole, Undone undone,
                   Error *error) {
    const FragmentFaults *faults = &plan->fragments.items->faults;
    Fault first = faults->data.path ? faults->data : faults->deletions;
    uint64_t version = snapshot_version(whole->past.snapshot);
    RepairStep step = {first.code, .gives_up = undone.loses_commit};
    const char *damage = fault_describe(plan, first);
    const char *outcome = "has the same rows, with the SSTables that are pending there";
    if (!whole->past.snapshot->mem_wal)
        outcome = "has the same rows";
    if (undone.loses_commit) {
        step.lost_rows = rows_written_since(head, whole);
        outcome = plan_text(
            plan,
            "is whole. That gives up %s with %s written; what they deleted or "
            "replaced comes back",
            phrase_count(snapshot_version(plan->head) - version, "commit").text,
            step.lost_rows.unknown ? "the rows" : phrase_count(step.lost_rows.value, "row").text);
    }
    if (damage && outcome)
        step.reason = plan_text(
            plan, "The table has %s, in which %s. Version %" PRIu64 " will be restored, which %s",
            phrase_count(plan->fragments.count, "damaged fragment").text, damage, version, outcome);
    snapshot_release(plan->target);
    plan->target = snapshot_retain(whole->past.snapshot);
    plan->restores = true;
    return plan_add(plan, step, NULL, error);
}

bool rollback_plan(RepairPlan *plan, Error *error) {
    bool gives_up = false, changes_rows = false;
    for (size_t i = 0; i < plan->fragments.count; i++) {
        const FragmentRepair *repair = &plan->fragments.items[i];
        gives_up |= repair->gives_up;
        changes_rows |= repair->lost_rows.value || repair->returned_rows.value;
    }
    Candidate head = {plan}, pair[2] = {{plan}, {plan}};
    const Candidate *newer = &head;
    Undone undone = {0};
    uint64_t version = snapshot_version(plan->head);
    bool ok = !gives_up || candidate_open(&head, version, error), goes_on = gives_up;
    for (size_t steps = 0; ok && goes_on && newer->damaged.count; steps++) {
        Candidate *older = &pair[steps % 2];
        goes_on = steps < MOST_STEPS_BACK && --version &&
                  (ok = candidate_open(older, version, error)) && can_undo(newer, older, &undone);
        newer = older;
    }
    // The older version of an append or a delete has nothing that the fragments' own repair lacks.
    goes_on &= newer != &head && (!undone.loses_commit || (undone.changed_rows && changes_rows));
    ok = ok && (!goes_on || is_like_head(plan, newer->past.snapshot, &goes_on, error)) &&
         (!goes_on || choose(plan, &head, newer, undone, error));
    candidate_free(&head);
    candidate_free(&pair[0]);
    candidate_free(&pair[1]);
    return ok;
}
