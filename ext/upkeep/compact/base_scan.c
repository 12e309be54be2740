// Reads the key columns of the base fragments, several side by side, against the keys of a pass.
#include "upkeep/compact/base_scan.h"

#include "table/flags.h"
#include "table/rows/deletions.h"
#include "table/rows/key_scan.h"
#include "util/message.h"
#include "util/parallel.h"

#include <inttypes.h>

#define OPENING_BYTES (32 * KIB) // opening even the smallest costs as much as decoding this

typedef VECTOR(uint32_t) Offsets;

typedef struct {
    const Winners *winners;
    bool stable_row_ids;
    size_t number; // in `seen`
    const Pb__Fragment *fragment;
    FragmentChange *change;
    Offsets removed;
    uint64_t physical_rows, deleted_rows;
    Buffer bitmap; // of the old offsets and the new
} FragmentJob;

typedef struct {
    BaseScan *scan;
    Crew *crew;
    Snapshot *snapshot;
    const Winners *winners;
    FragmentJob jobs[CREW_READERS];
    size_t count;
    size_t bytes;
    Arena memory;
} Group;

// The base table can hold a key more than once, and each of those rows goes.
static bool visit_key(void *context, const KeyedRow *row, Error *error) {
    FragmentJob *job = context;
    return (VECTOR_APPEND(&job->removed, (uint32_t)row->number) &&
            (!job->stable_row_ids ||
             VECTOR_APPEND(&job->change->places, job->winners->places.items[row->member]))) ||
           fail_no_memory(error);
}

// A fragment has one deletion file, so the new one repeats what the old one held.
static bool join_deletions(FragmentJob *job, const Roaring *old, Error *error) {
    Offsets all = {0};
    if (!VECTOR_RESERVE(&all, old->cardinality + job->removed.count) || !all.items)
        return fail_no_memory(error);
    uint32_t next_old;
    bool has_old = roaring_next(old, 0, &next_old);
    for (size_t i = 0; has_old || i < job->removed.count;) {
        if (!has_old || (i < job->removed.count && job->removed.items[i] < next_old)) {
            all.items[all.count++] = job->removed.items[i++];
        } else {
            all.items[all.count++] = next_old;
            has_old = roaring_next(old, (uint64_t)next_old + 1, &next_old);
        }
    }
    job->deleted_rows = all.count;
    roaring_write(all.items, all.count, &job->bitmap);
    VECTOR_FREE(&all);
    return buffer_check(&job->bitmap, error);
}

static bool find_lineages(const Manifest *manifest, FragmentJob *job, Error *error) {
    FragmentChange *change = job->change;
    change->lineages = calloc(job->removed.count, sizeof *change->lineages);
    if (!change->lineages)
        return fail_no_memory(error);
    if (row_lineage_find(job->fragment, job->removed.items, job->removed.count, change->lineages,
                         error))
        return true;
    fail_within(error, "fragment %" PRIu64, change->id);
    return fail_in_manifest(error, manifest);
}

static bool run_job(void *context, size_t index, Error *error) {
    Group *group = context;
    FragmentJob *job = &group->jobs[index];
    // Reading a fragment takes only the manifest's name, message and store, so a copy serves.
    Manifest manifest = group->snapshot->manifest;
    manifest.file.store = crew_reader(group->crew, index, error);
    if (!manifest.file.store ||
        !fragment_scan_keys(&manifest, job->fragment, &group->snapshot->schema,
                            (KeyVisitor){visit_key, job, &job->winners->keys}, &job->physical_rows,
                            error))
        return false;
    job->change->removed_rows = job->removed.count;
    if (!job->removed.count)
        return true;
    DeletionSet old = {0};
    bool ok = fragment_deletions(&manifest, job->fragment, &old, error) &&
              join_deletions(job, &old.offsets, error) &&
              (!job->stable_row_ids || find_lineages(&manifest, job, error));
    deletion_set_free(&old);
    return ok;
}

static bool give_deletion_file(Group *group, FragmentJob *job, Error *error) {
    BaseScan *scan = group->scan;
    if (!job->removed.count || job->deleted_rows == job->physical_rows)
        return true;
    Pb__Fragment *updated = job->change->updated = message_decode(
        &pb__fragment__descriptor, key_set_member(&scan->seen, job->number), &scan->memory, error);
    if (!updated)
        return false;
    updated->has_physical_rows = true;
    updated->physical_rows = job->physical_rows;
    return new_files_add_deletions(&scan->files, updated, snapshot_version(group->snapshot),
                                   &job->bitmap, job->deleted_rows, error);
}

static void empty_group(Group *group) {
    for (size_t i = 0; i < group->count; i++) {
        VECTOR_FREE(&group->jobs[i].removed);
        buffer_free(&group->jobs[i].bitmap);
    }
    group->count = group->bytes = 0;
    arena_free(&group->memory);
}

static bool run_group(Group *group, Error *error) {
    Crew *crew = group->crew;
    bool ok = parallel_run(&(ParallelWork){run_job, group, group->count, group->bytes,
                                           !crew->table->traits.cheap_requests, crew->interrupt},
                           error);
    for (size_t i = 0; ok && i < group->count; i++)
        ok = give_deletion_file(group, &group->jobs[i], error);
    empty_group(group);
    return ok && new_files_flush(&group->scan->files, crew->table, error);
}

static bool add_job(Group *group, const Fragment *fragment, Error *error) {
    BaseScan *scan = group->scan;
    const Manifest *manifest = &group->snapshot->manifest;
    FragmentJob job = {group->winners, manifest->message->reader_flags & FLAG_STABLE_ROW_IDS,
                       scan->outcomes.count,
                       .change = ARENA_ARRAY(&scan->memory, FragmentChange, 1)};
    if (!job.change || !VECTOR_APPEND(&scan->outcomes, job.change))
        return fail_no_memory(error);
    job.change->id = fragment->id;
    job.fragment = fragment_decode(manifest, fragment, &group->memory, error);
    group->jobs[group->count++] = job;
    group->bytes += OPENING_BYTES + size_min(fragment->physical_rows.value, GIB) * sizeof(uint64_t);
    return job.fragment != NULL;
}

static bool add_fragment(Group *group, const Fragment *fragment, Error *error) {
    BaseScan *scan = group->scan;
    size_t number;
    return key_set_add(&scan->seen, fragment->encoded, &number, error) &&
           (number < scan->outcomes.count || add_job(group, fragment, error)) &&
           (VECTOR_APPEND(&scan->changes, scan->outcomes.items[number]) || fail_no_memory(error)) &&
           (group->count < CREW_READERS || run_group(group, error));
}

bool base_scan(BaseScan *scan, Crew *crew, Snapshot *snapshot, const Winners *winners,
               Error *error) {
    scan->changes.count = 0;
    if (key_set_count(&winners->keys) == 0)
        return true;
    Group group = {scan, crew, snapshot, winners};
    FragmentPosition position = {0};
    Fragment fragment;
    bool ok, found;
    do
        ok = fragments_next(&snapshot->manifest, &position, &fragment, &found, error) &&
             (found ? add_fragment(&group, &fragment, error) : run_group(&group, error));
    while (ok && found);
    empty_group(&group);
    return ok;
}

void base_scan_free(BaseScan *scan) {
    for (size_t i = 0; i < scan->outcomes.count; i++) {
        VECTOR_FREE(&scan->outcomes.items[i]->places);
        free(scan->outcomes.items[i]->lineages);
    }
    VECTOR_FREE(&scan->outcomes);
    VECTOR_FREE(&scan->changes);
    key_set_free(&scan->seen);
    new_files_free(&scan->files);
    arena_free(&scan->memory);
}
