// Reads the key columns of the base fragments, several side by side, against the keys of a pass.
#include "upkeep/compact/pass.h"

#include "table/rows/key_scan.h"
#include "table/write/deletion_writer.h"
#include "util/message.h"
#include "util/parallel.h"

#include <inttypes.h>

#define OPENING_BYTES (32 * KIB) // opening even the smallest costs as much as decoding this

typedef struct {
    const Winners *winners;
    bool stable_row_ids;
    size_t number; // in `seen`
    const Pb__Fragment *fragment;
    FragmentChange *change;
    VECTOR(uint32_t) removed;
    uint64_t physical_rows;
    Deletions deleted; // the old offsets and the new
} FragmentJob;

typedef struct {
    BaseScan *scan;
    Crew *crew;
    Snapshot *snapshot;
    const Winners *winners;
    DeletionWriter writer;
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
    return !job->removed.count || (deletions_join(&manifest, job->fragment, job->removed.items,
                                                  job->removed.count, &job->deleted, error) &&
                                   (!job->stable_row_ids || find_lineages(&manifest, job, error)));
}

static bool give_deletion_file(Group *group, FragmentJob *job, Error *error) {
    BaseScan *scan = group->scan;
    if (!job->removed.count || job->deleted.count == job->physical_rows)
        return true;
    Pb__Fragment *updated = job->change->updated = message_decode(
        &pb__fragment__descriptor, key_set_member(&scan->seen, job->number), &scan->memory, error);
    if (!updated)
        return false;
    updated->has_physical_rows = true;
    updated->physical_rows = job->physical_rows;
    return deletion_writer_add(&group->writer, updated, snapshot_version(group->snapshot),
                               &job->deleted, error);
}

static void empty_group(Group *group) {
    for (size_t i = 0; i < group->count; i++) {
        VECTOR_FREE(&group->jobs[i].removed);
        buffer_free(&group->jobs[i].deleted.bitmap);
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
    return ok && deletion_writer_flush(&group->writer, crew->table, error);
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

bool pass_scan_base(Pass *pass, Crew *crew, Snapshot *snapshot, Error *error) {
    BaseScan *scan = &pass->base;
    scan->changes.count = 0;
    if (key_set_count(&pass->winners.keys) == 0)
        return true;
    Group group = {scan, crew, snapshot, &pass->winners, {&pass->files, &scan->memory}};
    FragmentPosition position = {0};
    Fragment fragment;
    bool ok, found;
    do
        ok = fragments_next(&snapshot->manifest, &position, &fragment, &found, error) &&
             (found ? add_fragment(&group, &fragment, error) : run_group(&group, error));
    while (ok && found);
    empty_group(&group);
    deletion_writer_free(&group.writer);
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
    arena_free(&scan->memory);
}
