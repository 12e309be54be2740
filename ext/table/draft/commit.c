// Turns a draft into a version.
#include "table/draft/state.h"

#include "table/refs.h"
#include "table/rows/deletions.h"
#include "table/write/deletion_writer.h"

typedef struct {
    Draft *draft;
    DraftCommit request;
    Snapshot *base;  // of the latest attempt
    DraftPart *last; // of the tail's live rows
    NewFiles data;   // the files of the parts that have live rows
    // They depend on the version, so each attempt writes its own.
    NewFiles deletion_files;
    DeletionWriter deletions;
    TouchedFragments touched;
    Arena memory; // of those
} Job;

// The rows of a part's file that the version must not show.
static bool list_masked(const Job *job, const DraftPart *part, Arena *arena, Touched *masked) {
    uint64_t physical = part->writer.fragments.items->physical_rows;
    Touched deleted = {0};
    *masked = deleted;
    if (part == job->last)
        return true;
    if (!deleted_bits_list(draft_deleted_in(job->draft, DRAFT_FRAGMENT), part->first, part->count,
                           arena, &deleted))
        return false;
    masked->offsets = ARENA_ARRAY(arena, uint32_t, deleted.count + physical - part->count + 1);
    if (!masked->offsets)
        return false;
    memcpy(masked->offsets, deleted.offsets, deleted.count * sizeof *deleted.offsets);
    masked->count = deleted.count;
    for (uint64_t offset = part->count; offset < physical; offset++)
        masked->offsets[masked->count++] = (uint32_t)offset;
    return true;
}

static size_t part_count(const Job *job) {
    return job->draft->parts.count + (job->last != NULL);
}

static DraftPart *part_at(const Job *job, size_t index) {
    return index < job->draft->parts.count ? job->draft->parts.items[index] : job->last;
}

static bool has_live_rows(const Job *job, const DraftPart *part) {
    const DeletedBits *deleted = draft_deleted_in(job->draft, DRAFT_FRAGMENT);
    for (uint64_t number = part->first; number < part->first + part->count; number++)
        if (!deleted_bits_have(deleted, (uint32_t)number))
            return true;
    return false;
}

// From here on it is the commit that keeps or removes the files which it names.
static bool gather_files(Job *job, Error *error) {
    Draft *draft = job->draft;
    if (draft->tail.row_count && !(job->last = draft_write_tail(draft, true, error)))
        return false;
    for (size_t i = 0; i < part_count(job); i++)
        if (has_live_rows(job, part_at(job, i)))
            new_files_move(&job->data, &part_at(job, i)->file);
    return !draft->parts.count || new_files_check(&job->data, draft->base->store, error) ||
           fail_within(error, "a file with rows of the transaction has gone");
}

static bool count_rows(Snapshot *base, const Pb__Fragment *fragment, uint64_t *count,
                       Error *error) {
    RowSource *source = NULL;
    bool *none = calloc(base->schema.field_count + 1, sizeof *none);
    Pb__Fragment whole = *fragment;
    whole.deletion_file = NULL;
    bool ok = (none || fail_no_memory(error)) &&
              fragment_rows_open(&base->manifest, &whole, &base->schema, none, &source, error);
    *count = ok ? fragment_rows_count(source) : 0;
    row_source_close(source);
    free(none);
    return ok;
}

// A row that another writer has deleted may live on in a new fragment, where we would double it.
static bool delete_rows(Job *job, NextVersion *next, Touched touched, Error *error) {
    Snapshot *base = next->base;
    Pb__Fragment *changed = ARENA_ARRAY(&next->memory, Pb__Fragment, 1);
    Deletions all = {0};
    uint64_t physical;
    if (!changed)
        return fail_no_memory(error);
    *changed = *touched.fragment;
    bool ok =
        count_rows(base, changed, &physical, error) &&
        deletions_join(&base->manifest, changed, touched.offsets, touched.count, &all, error) &&
        (all.added == touched.count || draft_fail_for_lost_row(job->draft, error));
    bool is_empty = all.count == physical;
    ok = ok &&
         (is_empty ||
          deletion_writer_add(&job->deletions, changed, snapshot_version(base), &all, error)) &&
         next_version_change_fragment(next, changed->id, is_empty ? NULL : changed, error);
    buffer_free(&all.bitmap);
    return ok;
}

static bool add_part(Job *job, NextVersion *next, const DraftPart *part, AddedFragment *added,
                     Error *error) {
    Pb__Fragment *fragment = next_version_add_fragment(next, part->writer.fragments.items, error);
    Touched masked;
    Deletions all = {0};
    *added = (AddedFragment){fragment, part->first, part->count, part == job->last};
    bool ok = fragment &&
              (list_masked(job, part, &job->memory, &masked) || fail_no_memory(error)) &&
              (!masked.count || (deletions_join(&next->base->manifest, fragment, masked.offsets,
                                                masked.count, &all, error) &&
                                 deletion_writer_add(&job->deletions, fragment,
                                                     snapshot_version(next->base), &all, error)));
    buffer_free(&all.bitmap);
    return ok;
}

static bool add_parts(Job *job, NextVersion *next, Error *error) {
    AddedFragment *added = ARENA_ARRAY(&next->memory, AddedFragment, part_count(job) + 1);
    size_t count = 0;
    bool ok = added || fail_no_memory(error);
    for (size_t i = 0; ok && i < part_count(job); i++)
        ok = !has_live_rows(job, part_at(job, i)) ||
             add_part(job, next, part_at(job, i), &added[count++], error);
    return ok && draft_number_rows(job->draft, job->touched, added, count, next, error);
}

static bool apply(void *context, NextVersion *next, Error *error) {
    Job *job = context;
    Snapshot *base = job->base = next->base;
    // An earlier attempt has certainly lost.
    new_files_remove(&job->deletion_files, base->store);
    arena_reset(&job->memory);
    job->deletions = (DeletionWriter){&job->deletion_files, &next->memory};
    bool ok = job->request.check(job->request.context, base, error) &&
              draft_rebase(job->draft, base, &job->memory, &job->touched, error);
    for (size_t i = 0; ok && i < job->touched.count; i++)
        ok = delete_rows(job, next, job->touched.items[i], error);
    ok = ok && add_parts(job, next, error) &&
         deletion_writer_flush(&job->deletions, base->store, error);
    deletion_writer_free(&job->deletions);
    if (!ok || (!job->touched.count && !next->added.count))
        return ok;
    return !job->touched.count  ? next_version_as_append(next, error)
           : !next->added.count ? next_version_as_delete(next, "rows chosen in SQLite", error)
                                : next_version_as_update(next, NULL, 0, error);
}

// `apply` judges each version.
static bool always_holds(void *context, Snapshot *latest, bool *holds, Error *error) {
    (void)context, (void)latest, (void)error;
    *holds = true;
    return true;
}

typedef struct {
    const Draft *draft;
    const Manifest *manifest;
    bool has_row; // that the draft deletes
} Survivors;

static bool is_untouched(void *context, const Fragment *fragment) {
    return !draft_deleted_in(((const Survivors *)context)->draft, fragment->id);
}

static bool look_for_survivors(void *context, const Pb__Fragment *fragment, Error *error) {
    Survivors *survivors = context;
    const DeletedBits *ours = draft_deleted_in(survivors->draft, fragment->id);
    DeletionSet all = {0};
    bool ok = fragment_deletions(survivors->manifest, fragment, &all, error);
    for (uint64_t offset = 0; ok && offset < ours->bits.size * 8; offset++)
        survivors->has_row |= bitmap_get(ours->bits.data, offset) &&
                              !roaring_contains(&all.offsets, (uint32_t)offset);
    deletion_set_free(&all);
    return ok;
}

// A cleanup that frees the name of a version takes the one before it too, unless a ref holds that.
static bool check_next_name_was_never_freed(const Snapshot *base, bool *never, Error *error) {
    StoreInfo info;
    bool ok = store_stat(base->store, base->manifest.key, &info, error);
    *never = ok;
    if (!ok)
        return error->kind == ERROR_ABSENT;
    for (RefKind kind = REF_TAG; ok && kind <= REF_BRANCH; kind++) {
        RefList refs = {0};
        ok = refs_list(base->store, kind, &refs, error);
        for (size_t i = 0; ok && i < refs.count; i++) {
            const Ref *ref = &refs.items[i];
            *never &= !ref->error && (ref->branch || ref->version != snapshot_version(base));
        }
        refs_free(&refs);
    }
    return ok;
}

// The next writer may have replaced our deletion files already, and then a Delete is known by its
// effect. That alone proves nothing, since rows that others have moved are gone from there too.
static bool is_in(void *context, Snapshot *later, bool *found, Error *error) {
    Job *job = context;
    Survivors survivors = {job->draft, &later->manifest};
    NewFiles *files = job->data.newest ? &job->data : &job->deletion_files;
    if (!new_files_find(files, &later->manifest, found, error))
        return false;
    return *found || job->data.newest ||
           (fragments_visit_unless(&later->manifest, is_untouched, look_for_survivors, &survivors,
                                   error) &&
            (survivors.has_row || check_next_name_was_never_freed(job->base, found, error)));
}

bool draft_commit(Draft *draft, DraftCommit request, Committed *committed, Error *error) {
    Store *store = draft->base->store;
    Job job = {draft, request};
    Operation operation = {&job,
                           .holds = always_holds,
                           .apply = apply,
                           .is_in = is_in,
                           .files = &job.data,
                           .base = request.latest,
                           .origin = draft->base,
                           .watch = request.watch,
                           .no_catalog = true,
                           .fits_new_columns = true};
    *committed = (Committed){0};
    bool ok = gather_files(&job, error) && commit(store, &operation, committed, error);
    if (committed->may_exist)
        new_files_keep(&job.deletion_files);
    new_files_remove(&job.deletion_files, store);
    new_files_remove(&job.data, store);
    draft_part_free(job.last, store);
    arena_free(&job.memory);
    return ok;
}
