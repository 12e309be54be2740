// Fragments with a damaged file. Each leaves the table, and what can be saved of it comes back
// under a new id. No index covers that id, and a writer that still holds the old one gets a
// conflict.
#include "upkeep/repair/plan.h"

#include "table/commit/commit.h"
#include "table/rows/deletions.h"
#include "table/write/deletion_writer.h"
#include "util/order.h"

bool piece_init(RepairPlan *plan, Piece *piece, const Pb__Fragment *fragment, Snapshot *version,
                const Pb__Fragment *deletions, Error *error) {
    uint64_t rows = fragment->physical_rows;
    if (!rows || rows > UINT32_MAX)
        return fail(error, "fragment %" PRIu64 " does not record its rows", fragment->id);
    *piece = (Piece){*fragment, ARENA_ARRAY(&plan->memory, uint8_t, bitmap_size(rows))};
    piece->fragment.deletion_file = NULL;
    DeletionSet deleted = {0};
    bool ok = (piece->deleted || fail_no_memory(error)) &&
              (!deletions || fragment_deletions(&version->manifest, deletions, &deleted, error));
    uint32_t row;
    for (uint64_t from = 0; ok && roaring_next(&deleted.offsets, from, &row) && row < rows;
         from = row + UINT64_C(1))
        bitmap_set(piece->deleted, row);
    deletion_set_free(&deleted);
    return ok;
}

uint64_t piece_deleted_rows(const Piece *piece) {
    uint64_t count = 0;
    for (uint64_t row = 0; row < piece->fragment.physical_rows; row++)
        count += bitmap_get(piece->deleted, row);
    return count;
}

static bool find_damaged(RepairPlan *plan, Error *error) {
    Manifest *head = &plan->head->manifest;
    FragmentPosition position = {0};
    Fragment summary;
    Arena scratch = {0};
    bool ok, found;
    while ((ok = fragments_next(head, &position, &summary, &found, error)) && found) {
        FragmentRepair repair = {summary.id, .lost_rows = fragment_live_rows(&summary)};
        Fragment kept = summary;
        arena_reset(&scratch);
        kept.encoded.data = (const uint8_t *)arena_copy(&scratch, summary.encoded);
        const Pb__Fragment *fragment = fragment_decode(head, &summary, &scratch, error);
        if (!(ok = fragment && (kept.encoded.data || fail_no_memory(error)) &&
                   interrupt_check(plan->store->interrupt, error) &&
                   examine_fragment(plan, plan->head, fragment, plan->decodes, &repair.faults,
                                    error)))
            break;
        if ((repair.faults.data.path || repair.faults.deletions.path) &&
            !(ok = (repair.fragment = fragment_decode(head, &kept, &plan->memory, error)) &&
                   (VECTOR_APPEND(&plan->fragments, repair) || fail_no_memory(error))))
            break;
    }
    arena_free(&scratch);
    VECTOR_SORT(&plan->fragments, order_by_u64);
    return ok;
}

// `past` is NULL once the history has ended.
static bool consult(RepairPlan *plan, const PastVersion *past, bool *is_done, Error *error) {
    *is_done = true;
    for (size_t i = 0; i < plan->fragments.count; i++) {
        FragmentRepair *repair = &plan->fragments.items[i];
        if (!repair->is_settled &&
            !(repair->faults.data.path ? !past || unmerge_try(plan, repair, past, error)
                                       : deletions_try(plan, repair, past, error)))
            return false;
        *is_done &= repair->is_settled;
    }
    return true;
}

// The versions that a Restore stepped over are no ancestors of the head. Any commit that is gone or
// cannot be read may have been a Restore.
static bool search_history(RepairPlan *plan, Error *error) {
    const NumberedNodes *history = &plan_main(plan)->history;
    uint64_t ceiling = snapshot_version(plan->head);
    bool ok = true, is_done = false, is_unbroken = true;
    for (size_t i = history->count; ok && !is_done && i-- > 0;) {
        PastVersion past;
        uint64_t number = history->items[i].number;
        if (number > ceiling)
            continue;
        ok = past_version_open(plan, number, &past, error);
        past.is_ancestor = is_unbroken && number == ceiling;
        ok = ok && (!past.snapshot || consult(plan, &past, &is_done, error));
        is_unbroken = past.is_ancestor && past.transaction;
        ceiling = past.transaction && past.transaction->restore ? past.transaction->restore->version
                                                                : number - 1;
        snapshot_release(past.snapshot);
    }
    return ok && (is_done || consult(plan, NULL, &is_done, error));
}

// Readers take a top-level column that no file has for NULL.
static bool can_do_without(const Schema *schema, const Pb__DataFile *file) {
    for (size_t i = 0; i < file->n_fields; i++) {
        const Field *field = schema_find_by_id(schema, file->fields[i]);
        if (field && (!field->message->nullable || field->message->parent_id != -1 ||
                      field->type.kind == TYPE_STRUCT))
            return false;
    }
    return true;
}

static bool give_up(RepairPlan *plan, FragmentRepair *repair, Error *error) {
    const Pb__Fragment *fragment = repair->fragment;
    size_t lost = repair->faults.damaged_file;
    Phrase rows = phrase_count(repair->lost_rows.value, "row");
    repair->gives_up = true;
    if (repair->faults.damaged_files > 1 || fragment->n_files == 1 || lost == 0 ||
        repair->faults.deletions.path ||
        !can_do_without(&plan->head->schema, fragment->files[lost])) {
        repair->outcome =
            plan_text(plan, "No older version has its rows, so dropping it gives up %s",
                      repair->lost_rows.unknown ? "them" : rows.text);
        return true;
    }
    Pb__DataFile **files = ARENA_ARRAY(&plan->memory, Pb__DataFile *, fragment->n_files);
    repair->pieces = ARENA_ARRAY(&plan->memory, Piece, 1);
    if (!files || !repair->pieces)
        return fail_no_memory(error);
    if (!piece_init(plan, repair->pieces, fragment, plan->head, fragment, error))
        return false;
    for (size_t i = 0; i + 1 < fragment->n_files; i++)
        files[i] = fragment->files[i + (i >= lost)];
    repair->pieces->fragment.files = files;
    repair->pieces->fragment.n_files--;
    repair->piece_count = 1;
    repair->outcome = plan_text(plan, "The columns of that file become NULL in %s", rows.text);
    return true;
}

static bool settle(RepairPlan *plan, Error *error) {
    if (!search_history(plan, error))
        return false;
    for (size_t i = 0; i < plan->fragments.count; i++) {
        FragmentRepair *repair = &plan->fragments.items[i];
        if (repair->faults.data.path && !repair->outcome && !give_up(plan, repair, error))
            return false;
    }
    for (size_t i = 0; i < plan->fragments.count; i++) {
        FragmentRepair *repair = &plan->fragments.items[i];
        if (!repair->faults.data.path && !deletions_complete(plan, repair, error))
            return false;
    }
    return rollback_plan(plan, error);
}

static bool cover_files(RepairPlan *plan, const FragmentRepair *repair, Error *error) {
    for (size_t i = 0; repair->faults.data.path && i < repair->fragment->n_files; i++) {
        const char *key =
            file_place_key((Bytes){0}, data_file_place(repair->fragment->files[i]), &plan->memory);
        if (!(key ? plan_cover(plan, key, error) : fail_no_memory(error)))
            return false;
    }
    return plan_cover(plan, repair->faults.deletions.path, error);
}

static bool add_step(RepairPlan *plan, const FragmentRepair *repair, Error *error) {
    Fault fault = repair->faults.data.path ? repair->faults.data : repair->faults.deletions;
    const char *damage = fault_describe(plan, fault);
    const char *outcome = plan->no_commits ? "It could be mended" : repair->outcome;
    RepairStep step = {fault.code, NULL, plan->no_commits, repair->gives_up, repair->lost_rows};
    if (damage && outcome)
        step.reason =
            plan_text(plan, "In fragment %" PRIu64 ", %s. %s", repair->id, damage, outcome);
    return plan_add(plan, step, NULL, error);
}

bool fragments_plan(RepairPlan *plan, Error *error) {
    if (!find_damaged(plan, error) ||
        (plan->fragments.count && !plan->no_commits && !settle(plan, error)))
        return false;
    for (size_t i = 0; i < plan->fragments.count; i++)
        if (!cover_files(plan, &plan->fragments.items[i], error) ||
            (plan->target == plan->head && !add_step(plan, &plan->fragments.items[i], error)))
            return false;
    if (plan->no_commits || plan->target != plan->head)
        plan->fragments.count = 0;
    return true;
}

// ---- The commit

typedef struct {
    Repair *repair;
    NewFiles files;
} Replacement;

static bool add_piece(NextVersion *next, const Piece *piece, DeletionWriter *writer, Error *error) {
    uint64_t rows = piece->fragment.physical_rows;
    Deletions deleted = {.count = piece_deleted_rows(piece)};
    if (deleted.count == rows)
        return true;
    Pb__Fragment *added = next_version_add_fragment(next, &piece->fragment, error);
    if (!added || !deleted.count)
        return added != NULL;
    uint32_t *offsets = ARENA_ARRAY(&next->memory, uint32_t, deleted.count);
    if (!offsets)
        return fail_no_memory(error);
    for (uint64_t row = 0, count = 0; row < rows; row++)
        if (bitmap_get(piece->deleted, row))
            offsets[count++] = (uint32_t)row;
    roaring_write(offsets, deleted.count, &deleted.bitmap);
    bool ok = buffer_check(&deleted.bitmap, error) &&
              deletion_writer_add(writer, added, next->number - 1, &deleted, error);
    buffer_free(&deleted.bitmap);
    return ok;
}

static bool forget_all_catchup(NextVersion *next, Error *error) {
    for (size_t i = 0; i < next->indices.count; i++)
        if (!next_version_forget_catchup(next, next->indices.items[i]->name, error))
            return false;
    return true;
}

static bool apply(void *context, NextVersion *next, Error *error) {
    Replacement *replacement = context;
    const RepairPlan *plan = replacement->repair->plan;
    DeletionWriter writer = {&replacement->files, &next->memory};
    bool ok = true;
    for (size_t i = 0; ok && i < plan->fragments.count; i++) {
        const FragmentRepair *repair = &plan->fragments.items[i];
        ok = next_version_change_fragment(next, repair->id, NULL, error);
        for (size_t k = 0; ok && k < repair->piece_count; k++)
            ok = add_piece(next, &repair->pieces[k], &writer, error);
    }
    ok = ok && deletion_writer_flush(&writer, replacement->repair->store, error);
    deletion_writer_free(&writer);
    return ok && (next->added.count ? forget_all_catchup(next, error) &&
                                          next_version_as_update(next, NULL, 0, error)
                                    : next_version_as_delete(next, "lance_repair", error));
}

bool fragments_repair(Repair *repair, Error *error) {
    if (!repair->plan->fragments.count)
        return true;
    Replacement replacement = {repair};
    Operation operation = {&replacement, .apply = apply, .files = &replacement.files,
                           .no_catalog = repair->options.no_catalog};
    const char *at = plan_text(repair->plan, "%" PRIu64, repair->version);
    Committed committed = {repair->version};
    bool ok = (at || fail_no_memory(error)) &&
              snapshot_open(repair->store, at, TABLE_WRITE, &operation.base, error) &&
              commit(repair->store, &operation, &committed, error);
    snapshot_release(operation.base);
    repair->version = committed.version;
    return ok;
}
