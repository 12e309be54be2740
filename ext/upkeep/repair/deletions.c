// Works out which rows a lost deletion file held: those of the file before it, and those that an
// update has moved to another fragment. The others come back.
#include "upkeep/repair/plan.h"

#include "table/rows/deletions.h"
#include "table/rows/key_scan.h"
#include "table/rows/row_ids.h"
#include "util/order.h"

static bool find_fragment(Snapshot *version, uint64_t id, Arena *arena, Pb__Fragment **fragment,
                          Error *error) {
    FragmentPosition position = {0};
    Fragment summary;
    bool ok, found;
    *fragment = NULL;
    while ((ok = fragments_next(&version->manifest, &position, &summary, &found, error)) && found)
        if (summary.id == id)
            return (*fragment = fragment_decode(&version->manifest, &summary, arena, error));
    return ok;
}

static bool share_a_file(const Pb__Fragment *a, const Pb__Fragment *b) {
    for (size_t i = 0; i < a->n_files; i++)
        for (size_t k = 0; k < b->n_files; k++)
            if (strcmp(a->files[i]->path, b->files[k]->path) == 0)
                return true;
    return false;
}

// An Overwrite can give a fragment's id to another.
static bool is_earlier_state(const Pb__Fragment *then, const Pb__Fragment *now, bool is_ancestor) {
    return then && then->deletion_file && then->physical_rows == now->physical_rows &&
           then->deletion_file->deleted_rows <= now->deletion_file->deleted_rows &&
           (is_ancestor || share_a_file(then, now));
}

bool deletions_try(RepairPlan *plan, FragmentRepair *repair, const PastVersion *past,
                   Error *error) {
    Snapshot *version = past ? past->snapshot : NULL;
    Arena memory = {0};
    Pb__Fragment *then = NULL;
    FragmentFaults faults = {0};
    bool ok = (!past || find_fragment(version, repair->id, &memory, &then, error)) &&
              (!then || examine_fragment(plan, version, then, false, &faults, error));
    if (ok && !faults.deletions.path) {
        bool is_used = past && is_earlier_state(then, repair->fragment, past->is_ancestor);
        repair->doubted_version = is_used && !past->is_ancestor ? snapshot_version(version) : 0;
        repair->is_settled = true;
        repair->piece_count = 1;
        repair->pieces = ARENA_ARRAY(&plan->memory, Piece, 1);
        ok = (repair->pieces || fail_no_memory(error)) &&
             piece_init(plan, repair->pieces, repair->fragment, version, is_used ? then : NULL,
                        error);
    }
    arena_free(&memory);
    return ok;
}

// A row is known by its stable id, or else by its key.
typedef struct {
    RepairPlan *plan;
    FragmentRepair *repair;
    bool by_row_id;
    KeySet identities;
    size_t *members; // for each row, one more than its number in that set; 0 without one
    bool *is_moved;  // for each member
    Arena scratch;
} Matching;

static bool add_identity(Matching *matching, uint32_t row, Bytes identity, Error *error) {
    size_t member;
    if (bitmap_get(matching->repair->pieces->deleted, row))
        return true;
    if (!key_set_add(&matching->identities, identity, &member, error))
        return false;
    matching->members[row] = member + 1;
    return true;
}

static void note_moved(Matching *matching, Bytes identity) {
    size_t member = key_set_find(&matching->identities, identity);
    if (member != KEY_ABSENT)
        matching->is_moved[member] = true;
}

static bool visit_own_key(void *matching, const KeyedRow *row, Error *error) {
    return add_identity(matching, (uint32_t)row->number, row->key, error);
}

static bool visit_other_key(void *matching, const KeyedRow *row, Error *error) {
    (void)error;
    note_moved(matching, row->key);
    return true;
}

static bool scan(Matching *matching, const Pb__Fragment *fragment, bool is_own, Error *error) {
    Snapshot *head = matching->plan->head;
    if (!matching->by_row_id)
        return fragment_scan_keys(&head->manifest, fragment, &head->schema,
                                  (KeyVisitor){is_own ? visit_own_key : visit_other_key, matching},
                                  NULL, error);
    if (fragment->physical_rows > UINT32_MAX)
        return fail(error, "fragment %" PRIu64 " has too many rows", fragment->id);
    DeletionSet deleted = {0};
    arena_reset(&matching->scratch);
    RowLineage *rows = ARENA_ARRAY(&matching->scratch, RowLineage, fragment->physical_rows + 1);
    bool ok = (rows || fail_no_memory(error)) &&
              row_lineage_find(fragment, NULL, fragment->physical_rows, rows, error) &&
              fragment_deletions(&head->manifest, fragment, &deleted, error);
    for (uint32_t row = 0; ok && row < fragment->physical_rows; row++) {
        Bytes id = {(const uint8_t *)&rows[row].id, sizeof rows[row].id};
        if (is_own)
            ok = add_identity(matching, row, id, error);
        else if (!roaring_contains(&deleted.offsets, row))
            note_moved(matching, id);
    }
    deletion_set_free(&deleted);
    return ok;
}

// Of two fragments that have both lost their deletions, the later one keeps a row.
static bool scan_other(void *context, const Pb__Fragment *fragment, Error *error) {
    Matching *matching = context;
    const FragmentRepair *other =
        VECTOR_SEARCH(&matching->plan->fragments, &fragment->id, order_by_u64);
    if (!other)
        return scan(matching, fragment, false, error);
    if (other->faults.data.path)
        return !matching->by_row_id || !other->piece_count ||
               scan(matching, fragment, false, error);
    return other->id <= matching->repair->id ||
           scan(matching, &other->pieces->fragment, false, error);
}

static bool is_moved(const Matching *matching, uint64_t row) {
    return matching->members[row] && matching->is_moved[matching->members[row] - 1];
}

// Lance does not enforce a key. If more rows match than were deleted, keys repeat and prove
// nothing.
static bool mask_moved(Matching *matching, uint64_t most, Error *error) {
    RepairPlan *plan = matching->plan;
    Piece *piece = matching->repair->pieces;
    uint64_t rows = piece->fragment.physical_rows, moved = 0;
    matching->members = ARENA_ARRAY(&plan->memory, size_t, rows);
    matching->is_moved = ARENA_ARRAY(&plan->memory, bool, rows);
    if (!matching->members || !matching->is_moved)
        return fail_no_memory(error);
    if (!scan(matching, &piece->fragment, true, error) ||
        !fragments_visit(&plan->head->manifest, scan_other, matching, error))
        return false;
    for (uint64_t row = 0; row < rows; row++)
        moved += is_moved(matching, row);
    for (uint64_t row = 0; (moved <= most || matching->by_row_id) && row < rows; row++)
        if (is_moved(matching, row))
            bitmap_set(piece->deleted, row);
    return true;
}

static const char *describe(RepairPlan *plan, const Matching *matching, bool is_matched) {
    Count returned = matching->repair->returned_rows;
    if (!returned.unknown && !returned.value)
        return matching->repair->gives_up
                   ? "Its deleted rows are taken to be those whose keys another fragment has, "
                     "which is right unless the table had a key twice"
                   : "Its deleted rows can be worked out, and get a new file";
    return plan_text(plan, "Doing without it brings back %s%s",
                     returned.unknown ? "an unknown number of deleted rows"
                                      : phrase_count(returned.value, "deleted row").text,
                     is_matched ? "" : ", and any that an update replaced will be there twice");
}

bool deletions_complete(RepairPlan *plan, FragmentRepair *repair, Error *error) {
    Matching matching = {plan, repair,
                         plan->head->manifest.message->reader_flags & FLAG_STABLE_ROW_IDS};
    uint64_t recorded = repair->fragment->deletion_file->deleted_rows;
    uint64_t known = piece_deleted_rows(repair->pieces);
    bool is_matched = matching.by_row_id || schema_has_usable_key(&plan->head->schema);
    bool ok = !is_matched || mask_moved(&matching, recorded - size_min(known, recorded), error);
    key_set_free(&matching.identities);
    arena_free(&matching.scratch);
    if (!ok)
        return false;
    uint64_t found = piece_deleted_rows(repair->pieces);
    repair->lost_rows = (Count){0};
    repair->returned_rows = (Count){recorded - size_min(found, recorded), !recorded};
    repair->gives_up = !recorded || found != recorded || (found > known && !matching.by_row_id);
    repair->outcome = describe(plan, &matching, is_matched);
    if (!repair->doubted_version || !repair->outcome)
        return true;
    repair->outcome = plan_text(
        plan,
        "%s%sVersion %" PRIu64 " is taken to show %s, but commits since then are gone, and if one "
        "was a restore, those rows may be live and others come back",
        repair->gives_up ? repair->outcome : "", repair->gives_up ? ". " : "",
        repair->doubted_version, phrase_count(known, "deleted row").text);
    repair->gives_up = repair->lost_rows.unknown = true;
    return true;
}
