// Finds the rows of a damaged fragment in those from which a Rewrite made it. Later commits stay.
#include "upkeep/repair/plan.h"

#include "util/message.h"

typedef struct {
    RepairPlan *plan;
    FragmentRepair *repair;
    const PastVersion *past;
    const Pb__RewriteGroup *group;
    uint64_t first_row, group_rows; // among the rows that the group wrote
    Piece *pieces;
} Unmerge;

static bool has_same_files(const Pb__Fragment *a, const Pb__Fragment *b) {
    bool same = a->n_files == b->n_files && a->physical_rows == b->physical_rows;
    for (size_t i = 0; same && i < a->n_files; i++)
        same = strcmp(a->files[i]->path, b->files[i]->path) == 0;
    return same;
}

static bool find_group(Unmerge *job, const Pb__Rewrite *rewrite) {
    for (size_t i = 0; !job->group && i < rewrite->n_groups; i++) {
        const Pb__RewriteGroup *group = rewrite->groups[i];
        job->group_rows = 0;
        for (size_t k = 0; k < group->n_new_fragments; k++) {
            if (has_same_files(group->new_fragments[k], job->repair->fragment)) {
                job->group = group;
                job->first_row = job->group_rows;
            }
            job->group_rows += group->new_fragments[k]->physical_rows;
        }
    }
    return job->group != NULL;
}

// A merge frees the ids of dropped columns, and a newer column with such an id would show their
// values.
static bool fits_head(const Unmerge *job, const Pb__Fragment *old) {
    const Schema *now = &job->plan->head->schema, *then = &job->past->snapshot->schema;
    for (size_t i = 0; i < old->n_files; i++) {
        bool is_used = false;
        for (size_t k = 0; k < old->files[i]->n_fields; k++) {
            const Field *field = schema_find_by_id(now, old->files[i]->fields[k]);
            const Field *before = schema_find_by_id(then, old->files[i]->fields[k]);
            if (field && (!before || strcmp(field->logical_type, before->logical_type) != 0 ||
                          before->message->nullable > field->message->nullable))
                return false;
            is_used |= field != NULL;
        }
        if (!is_used || old->files[i]->has_base_id)
            return false;
    }
    return old->physical_rows && old->physical_rows <= UINT32_MAX && !old->n_overlays;
}

static bool take_old_fragments(Unmerge *job, bool *usable, Error *error) {
    RepairPlan *plan = job->plan;
    Snapshot *then = job->past->snapshot;
    uint64_t live = 0;
    *usable = false;
    if (!(job->pieces = ARENA_ARRAY(&plan->memory, Piece, job->group->n_old_fragments + 1)))
        return fail_no_memory(error);
    for (size_t i = 0; i < job->group->n_old_fragments; i++) {
        FragmentFaults faults;
        const Pb__Fragment *old =
            message_decode(&pb__fragment__descriptor, message_bytes(job->group->old_fragments[i]),
                           &plan->memory, error);
        if (!old || !fits_head(job, old))
            return old || !error_ends_query(error);
        if (!examine_fragment(plan, then, old, true, &faults, error))
            return false;
        if (faults.data.path || faults.deletions.path)
            return true;
        if (!piece_init(plan, &job->pieces[i], old, then, old, error))
            return false;
        live += old->physical_rows - piece_deleted_rows(&job->pieces[i]);
    }
    *usable = live == job->group_rows;
    return true;
}

// Leaves only the rows that are live in `merged`, which has them in the same order.
static void mask_others(const Unmerge *job, const Piece *merged) {
    uint64_t place = 0;
    for (size_t i = 0; i < job->group->n_old_fragments; i++) {
        const Piece *piece = &job->pieces[i];
        for (uint64_t row = 0; row < piece->fragment.physical_rows; row++) {
            if (bitmap_get(piece->deleted, row))
                continue;
            uint64_t offset = place++ - job->first_row;
            if (offset >= merged->fragment.physical_rows || bitmap_get(merged->deleted, offset))
                bitmap_set(piece->deleted, row);
        }
    }
}

bool unmerge_try(RepairPlan *plan, FragmentRepair *repair, const PastVersion *past, Error *error) {
    const Pb__Manifest *then = past->snapshot->manifest.message;
    Unmerge job = {plan, repair, past};
    repair->is_settled = repair->faults.deletions.path || then->max_fragment_id < repair->id;
    if (repair->is_settled || !past->transaction || !past->transaction->rewrite ||
        !find_group(&job, past->transaction->rewrite))
        return true;
    repair->is_settled = true;
    Piece merged;
    bool usable;
    if (!take_old_fragments(&job, &usable, error) ||
        (usable &&
         !piece_init(plan, &merged, repair->fragment, plan->head, repair->fragment, error)))
        return false;
    if (!usable)
        return true;
    mask_others(&job, &merged);
    repair->merged_version = then->version - 1;
    repair->pieces = job.pieces;
    repair->piece_count = job.group->n_old_fragments;
    // Any program can commit a Rewrite, and nothing shows any longer whether it sorted the rows.
    repair->gives_up =
        !past->is_ours && (job.group->n_new_fragments > 1 || repair->fragment->deletion_file);
    repair->outcome = plan_text(
        plan, "Its %s will come from the fragments that version %" PRIu64 " merged%s",
        phrase_count(repair->lost_rows.value, "row").text, then->version,
        repair->gives_up ? "; they are picked by their places, which is right if that merge kept "
                           "their order, as Lance's compaction does"
                         : "");
    repair->lost_rows = (Count){0};
    return repair->outcome || fail_no_memory(error);
}
