// Whether a draft fits a later version than its base. It compares the two manifests, and not the
// transactions in between, which a cleanup can hide.
#include "table/draft/state.h"

#include "table/rows/key_scan.h"
#include "util/order.h"

enum {
    KEYS_AT_ONCE = 8192
};

typedef struct {
    uint64_t id; // first, for order_by_u64
    uint64_t digest;
    const Pb__Fragment *message; // if the draft deletes from it
} KnownFragment;

typedef struct {
    Draft *draft;
    Snapshot *latest;
    Arena *arena;
    VECTOR(KnownFragment) known; // the base's, by id

    const DeletedBits *deleted; // in the fragment whose keys are being read
    KeyList keys;
    RowSource *own_keys; // NULL where the draft adds no key
} Rebase;

bool draft_fail_for_lost_row(const Draft *draft, Error *error) {
    return fail_as(error, ERROR_CONFLICT,
                   "%s: another writer has changed, deleted or moved a row that the transaction "
                   "changes",
                   draft->base->store->uri);
}

bool deleted_bits_list(const DeletedBits *rows, uint64_t first, uint64_t count, Arena *arena,
                       Touched *touched) {
    uint64_t end = rows ? size_min(first + count, rows->bits.size * 8) : 0;
    size_t most = 1;
    for (uint64_t byte = first / 8; byte < bitmap_size(end); byte++)
        most += (size_t)__builtin_popcount(rows->bits.data[byte]);
    touched->count = 0;
    touched->offsets = ARENA_ARRAY(arena, uint32_t, most);
    for (uint64_t offset = first; touched->offsets && offset < end; offset++)
        if (!rows->bits.data[offset / 8])
            offset |= 7;
        else if (bitmap_get(rows->bits.data, offset))
            touched->offsets[touched->count++] = (uint32_t)(offset - first);
    return touched->offsets != NULL;
}

static bool has_any(const DeletedBits *rows) {
    for (size_t i = 0; rows && i < rows->bits.size; i++)
        if (rows->bits.data[i])
            return true;
    return false;
}

static uint64_t digest_of(const Fragment *fragment) {
    return key_hash(fragment->id, fragment->encoded);
}

static bool survey_base(Rebase *rebase, Error *error) {
    Manifest *base = &rebase->draft->base->manifest;
    FragmentPosition position = {0};
    Fragment fragment;
    bool ok, found;
    while ((ok = fragments_next(base, &position, &fragment, &found, error)) && found) {
        KnownFragment known = {fragment.id, digest_of(&fragment)};
        if (draft_deleted_in(rebase->draft, fragment.id) &&
            !(known.message = fragment_decode(base, &fragment, rebase->arena, error)))
            return false;
        if (!VECTOR_APPEND(&rebase->known, known))
            return fail_no_memory(error);
    }
    VECTOR_SORT(&rebase->known, order_by_u64);
    return ok;
}

// A column that Lance rewrites in place gets a new file, so this also shows that no value changed.
static bool has_same_rows(const Pb__Fragment *before, const Pb__Fragment *now) {
    bool same = before && before->n_files == now->n_files && !now->n_overlays &&
                before->physical_rows == now->physical_rows;
    for (size_t i = 0; same && i < now->n_files; i++)
        same = strcmp(before->files[i]->path, now->files[i]->path) == 0;
    return same;
}

// ---- Keys that others have added

static bool check_keys(Rebase *rebase, Error *error) {
    SourceBatch rows;
    bool ok = draft_rows_start(rebase->own_keys, &rebase->keys, error);
    while (ok && (ok = row_source_next(rebase->own_keys, &rows, error)) && rows.batch) {
        for (size_t row = 0, number; ok; row++) {
            ok = key_list_seek(&rebase->keys, rows.batch, &row, &number, error);
            if (!ok || number == KEY_ABSENT)
                break;
            ok = draft_has_deleted(rebase->draft, source_row_number(&rows, row)) ||
                 fail_as(error, ERROR_CONFLICT,
                         "%s: another writer has written a key that the transaction writes",
                         rebase->latest->store->uri);
        }
    }
    key_list_clear(&rebase->keys);
    return ok;
}

static bool take_key(void *context, const KeyedRow *row, Error *error) {
    Rebase *rebase = context;
    size_t number;
    return deleted_bits_have(rebase->deleted, (uint32_t)row->number) ||
           (key_list_add(&rebase->keys, row->batch, row->row, &number, error) &&
            (key_list_count(&rebase->keys) < KEYS_AT_ONCE || check_keys(rebase, error)));
}

static bool start_on_keys(Rebase *rebase, Error *error) {
    const Schema *schema = &rebase->draft->base->schema;
    bool *wanted = key_columns_wanted(schema);
    bool ok = (wanted || fail_no_memory(error)) && key_list_init(&rebase->keys, schema, error) &&
              draft_rows_open(rebase->draft, schema, wanted, &rebase->own_keys, error);
    free(wanted);
    return ok;
}

// ---- The fragments of the later version

static bool visit(Rebase *rebase, const Fragment *fragment, bool is_base, TouchedFragments *touched,
                  Error *error) {
    const Manifest *manifest = &rebase->latest->manifest;
    const KnownFragment *known = VECTOR_SEARCH(&rebase->known, &fragment->id, order_by_u64);
    bool is_same = is_base || (known && known->digest == digest_of(fragment));
    const DeletedBits *deleted = draft_deleted_in(rebase->draft, fragment->id);
    bool deletes = fragment->id != DRAFT_FRAGMENT && has_any(deleted);
    if (!deletes && (is_same || !rebase->own_keys))
        return true;
    Pb__Fragment *message = fragment_decode(manifest, fragment, rebase->arena, error);
    if (!message)
        return false;
    if (deletes && !is_same && !(known && has_same_rows(known->message, message)))
        return draft_fail_for_lost_row(rebase->draft, error);
    if (deletes && touched->count == rebase->draft->deleted.count)
        return fail(error, "damaged: two fragments have one id") ||
               fail_in_manifest(error, manifest);
    if (deletes) {
        Touched *each = &touched->items[touched->count++];
        each->fragment = message;
        if (!deleted_bits_list(deleted, 0, (uint64_t)UINT32_MAX + 1, rebase->arena, each))
            return fail_no_memory(error);
    }
    rebase->deleted = deleted;
    return is_same || !rebase->own_keys ||
           fragment_scan_keys(manifest, message, &rebase->draft->base->schema,
                              (KeyVisitor){take_key, rebase}, NULL, error);
}

static int order_touched(const void *a, const void *b) {
    return order_by_u64(&((const Touched *)a)->fragment->id, &((const Touched *)b)->fragment->id);
}

static bool visit_all(Rebase *rebase, bool is_base, TouchedFragments *touched, Error *error) {
    FragmentPosition position = {0};
    Fragment fragment;
    bool ok, found;
    while ((ok = fragments_next(&rebase->latest->manifest, &position, &fragment, &found, error)) &&
           found)
        if (!visit(rebase, &fragment, is_base, touched, error))
            return false;
    return ok && (!rebase->own_keys || check_keys(rebase, error));
}

bool draft_rebase(Draft *draft, Snapshot *latest, Arena *arena, TouchedFragments *touched,
                  Error *error) {
    Rebase rebase = {draft, latest, arena};
    bool is_base = snapshot_is_same(draft->base, latest);
    bool checks_keys = !is_base && draft->row_count && draft->base->schema.key_count;
    size_t expected = 0;
    for (size_t i = 0; i < draft->deleted.count; i++)
        expected +=
            draft->deleted.items[i].id != DRAFT_FRAGMENT && has_any(&draft->deleted.items[i]);
    *touched = (TouchedFragments){ARENA_ARRAY(arena, Touched, draft->deleted.count + 1)};
    if (!touched->items)
        return fail_no_memory(error);
    if (!expected && !checks_keys)
        return true;
    bool ok = (is_base || survey_base(&rebase, error)) &&
              (!checks_keys || start_on_keys(&rebase, error)) &&
              visit_all(&rebase, is_base, touched, error) &&
              (touched->count == expected || draft_fail_for_lost_row(draft, error));
    qsort(touched->items, touched->count, sizeof *touched->items, order_touched);
    row_source_close(rebase.own_keys);
    key_list_free(&rebase.keys);
    VECTOR_FREE(&rebase.known);
    return ok;
}

bool draft_check(Draft *draft, Snapshot *latest, Error *error) {
    Arena memory = {0};
    TouchedFragments touched;
    bool ok = draft_rebase(draft, latest, &memory, &touched, error);
    arena_free(&memory);
    return ok;
}
