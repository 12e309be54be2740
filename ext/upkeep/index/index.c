// Commits new B-trees, and says which of their fragments still count after a lost race.
#include "upkeep/index/index.h"

#include "format/roaring.h"
#include "table/commit/commit.h"
#include "table/rows/deletions.h"
#include "util/message.h"
#include "util/order.h"

typedef struct {
    uint64_t id;
    FragmentPosition position; // in the version that was read
    bool is_intact;            // in the one that the commit builds on
} ReadFragment;

typedef struct {
    const char *column, *name; // the name alone builds that B-tree again, and neither extends all
    IndexOptions options;
    IndexResult *result;

    Snapshot *read;
    IndexPlan plan;
    Pb__Index **entries; // one for each B-tree of the plan
    NewFiles files;
    VECTOR(ReadFragment) fragments; // by id
    Arena memory;
} Job;

static bool list_read_fragments(Job *job, Error *error) {
    job->fragments.count = 0;
    for (FragmentPosition position = {0};;) {
        ReadFragment read = {.position = position, .is_intact = true};
        Fragment fragment;
        bool found;
        if (!fragments_next(&job->read->manifest, &position, &fragment, &found, error))
            return false;
        if (!found)
            break;
        if (fragment.id > UINT32_MAX)
            return fail(error, "a fragment's id is too high for an index") ||
                   fail_in_manifest(error, &job->read->manifest);
        read.id = fragment.id;
        if (!VECTOR_APPEND(&job->fragments, read))
            return fail_no_memory(error);
    }
    VECTOR_SORT(&job->fragments, order_by_u64);
    return true;
}

static bool prepare(void *context, Snapshot *base, Error *error) {
    Job *job = context;
    index_plan_free(&job->plan);
    arena_reset(&job->memory);
    job->read = base;
    if (!(job->column ? index_plan_one(base, job->column, job->name, &job->plan, error)
          : job->name ? index_plan_again(base, job->name, &job->plan, error)
                      : index_plan(base, job->options.may_wait, &job->plan, error)))
        return false;
    *job->result = (IndexResult){.segments = job->plan.btrees.count};
    job->entries = ARENA_ARRAY(&job->memory, Pb__Index *, job->plan.btrees.count + 1);
    if (!job->entries)
        return fail_no_memory(error);
    for (size_t i = 0; i < job->plan.btrees.count; i++)
        if (!(job->entries[i] =
                  btree_build(base, &job->plan.btrees.items[i], job->options.max_bytes, &job->files,
                              &job->memory, &job->result->rows, error)))
            return false;
    return !job->plan.btrees.count || list_read_fragments(job, error);
}

// ---- After a lost race

static void encode_segments(const Pb__IndexSection *section, const char *name, Buffer *out) {
    for (size_t i = 0; i < section->n_indices; i++)
        if (strcmp(section->indices[i]->name, name) == 0)
            message_encode(&section->indices[i]->base, out);
}

static bool has_same_indexes(Job *job, Snapshot *latest, bool *same, Error *error) {
    Snapshot *versions[] = {job->read, latest};
    Buffer encoded[COUNT_OF(versions)] = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(versions); i++) {
        const Pb__IndexSection *section;
        if (!(ok = manifest_indices(&versions[i]->manifest, &section, error)))
            break;
        encode_segments(section, FRAGMENT_REUSE_INDEX_NAME, &encoded[i]);
        for (size_t k = 0; k < job->plan.btrees.count; k++)
            encode_segments(section, job->plan.btrees.items[k].name, &encoded[i]);
        ok = buffer_check(&encoded[i], error);
    }
    *same = bytes_equal(buffer_bytes(&encoded[0]), buffer_bytes(&encoded[1]));
    buffer_free(&encoded[0]);
    buffer_free(&encoded[1]);
    return ok;
}

static ReadFragment *find_read(const Job *job, uint64_t id) {
    return job->fragments.count ? bsearch(&id, job->fragments.items, job->fragments.count,
                                          sizeof(ReadFragment), order_by_u64)
                                : NULL;
}

static bool is_same_but_for_deletions(Pb__Fragment before, Pb__Fragment after, bool *same,
                                      Error *error) {
    Buffer both = {0};
    before.deletion_file = after.deletion_file = NULL;
    message_encode(&before.base, &both);
    size_t half = both.size;
    message_encode(&after.base, &both);
    bool ok = buffer_check(&both, error);
    *same = ok && both.size == 2 * half && memcmp(both.data, both.data + half, half) == 0;
    buffer_free(&both);
    return ok;
}

// A restore may have brought back rows that the segment lacks.
static bool keeps_deletions(Job *job, const Pb__Fragment *before, Snapshot *latest,
                            const Pb__Fragment *after, bool *keeps, Error *error) {
    DeletionSet then = {0}, now = {0};
    bool ok = fragment_deletions(&job->read->manifest, before, &then, error) &&
              fragment_deletions(&latest->manifest, after, &now, error);
    uint32_t row;
    *keeps = ok;
    for (uint64_t from = 0; *keeps && roaring_next(&then.offsets, from, &row);
         from = row + UINT64_C(1))
        *keeps = roaring_contains(&now.offsets, row);
    deletion_set_free(&then);
    deletion_set_free(&now);
    return ok || error->kind == ERROR_ABSENT;
}

static bool judge_fragment(Job *job, Snapshot *latest, const Fragment *now, Error *error) {
    ReadFragment *read = find_read(job, now->id);
    Fragment then;
    if (!read)
        return true;
    FragmentPosition position = read->position;
    if (!fragments_next(&job->read->manifest, &position, &then, &read->is_intact, error))
        return false;
    if (bytes_equal(then.encoded, now->encoded))
        return true;
    Arena memory = {0};
    const Pb__Fragment *before = fragment_decode(&job->read->manifest, &then, &memory, error);
    const Pb__Fragment *after =
        before ? fragment_decode(&latest->manifest, now, &memory, error) : NULL;
    bool ok =
        after && is_same_but_for_deletions(*before, *after, &read->is_intact, error) &&
        (!read->is_intact || keeps_deletions(job, before, latest, after, &read->is_intact, error));
    arena_free(&memory);
    return ok;
}

static bool holds(void *context, Snapshot *latest, bool *still, Error *error) {
    Job *job = context;
    FragmentPosition position = {0};
    Fragment fragment;
    for (size_t i = 0; i < job->fragments.count; i++)
        job->fragments.items[i].is_intact = false;
    bool found, ok = has_same_indexes(job, latest, still, error);
    while (ok && *still &&
           (ok = fragments_next(&latest->manifest, &position, &fragment, &found, error)) && found)
        ok = judge_fragment(job, latest, &fragment, error);
    return ok;
}

// ---- The commit

static bool set_bitmap(const Job *job, NextVersion *next, Pb__Index *entry, Error *error) {
    uint32_t *ids = ARENA_ARRAY(&next->memory, uint32_t, job->fragments.count + 1);
    size_t count = 0;
    for (size_t i = 0; ids && i < job->fragments.count; i++)
        if (job->fragments.items[i].is_intact)
            ids[count++] = (uint32_t)job->fragments.items[i].id;
    Buffer bitmap = {0};
    roaring_write(ids, count, &bitmap);
    char *copy = ids && !bitmap.failed ? arena_copy(&next->memory, buffer_bytes(&bitmap)) : NULL;
    entry->has_fragment_bitmap = true;
    entry->fragment_bitmap = (ProtobufCBinaryData){bitmap.size, (uint8_t *)copy};
    buffer_free(&bitmap);
    return copy || fail_no_memory(error);
}

static bool apply(void *context, NextVersion *next, Error *error) {
    Job *job = context;
    for (size_t i = 0; i < job->plan.btrees.count; i++) {
        const char *name = job->entries[i]->name;
        if (!next_version_remove_index(next, name, error) ||
            !next_version_forget_catchup(next, name, error) ||
            !set_bitmap(job, next, job->entries[i], error) ||
            !next_version_add_index(next, job->entries[i], error))
            return false;
    }
    return !job->plan.btrees.count || next_version_as_create_index(next, error);
}

bool index_create(Store *store, const char *column, const char *name, IndexOptions options,
                  IndexResult *result, Error *error) {
    Job job = {column, name, options, result};
    Operation operation = {
        &job, prepare, holds, apply, .files = &job.files, .no_catalog = options.no_catalog};
    Committed committed = {0};
    bool ok = commit(store, &operation, &committed, error);
    result->version = committed.version;
    index_plan_free(&job.plan);
    VECTOR_FREE(&job.fragments);
    arena_free(&job.memory);
    return ok;
}

bool index_rebuild(Store *store, const char *name, IndexOptions options, IndexResult *result,
                   Error *error) {
    return index_create(store, NULL, name, options, result, error);
}

bool index_extend_all(Store *store, IndexOptions options, IndexResult *result, Error *error) {
    return index_create(store, NULL, NULL, options, result, error);
}
