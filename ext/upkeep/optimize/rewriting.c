// Copies the live rows of each group into new fragments, in their order.
#include "upkeep/optimize/parts.h"

#include "table/rows/deletions.h"
#include "table/rows/fragment_rows.h"
#include "table/rows/source_queue.h"
#include "table/write/row_lineage.h"

#include <inttypes.h>

// A rival's delete in any old fragment undoes the work of a commit, so that is bounded.
enum {
    FILES_IN_A_COMMIT = 16,
    FEWEST_FRAGMENTS_IN_A_COMMIT = 1024,
    COMMIT_BYTES_PER_FRAGMENT = 2048, // its transaction has each old one, and is copied
};

typedef struct {
    SourceQueue queue;
    RowSource source;
    Rewriting *rewriting;
    const PlannedFragment *group;
    pthread_mutex_t manifest_lock;
} Reading;

// The live rows of a group, as far as their lineage has been copied.
typedef struct {
    const PlannedFragment *next;
    const Pb__Fragment *fragment;
    DeletionSet deleted;
    uint64_t offset;
    VECTOR(uint32_t) offsets;
    Arena memory;
} LineageCursor;

static uint64_t bytes_of(const SourceQueue *queue, size_t item) {
    const PlannedFragment *planned = &((const Reading *)queue)->group[item];
    return planned->bytes + planned->deleted_bytes;
}

static bool open_fragment(SourceQueue *queue, size_t item, Store *store, RowSource **source,
                          Error *error) {
    Reading *reading = (Reading *)queue;
    Snapshot *base = reading->rewriting->base;
    Arena arena = {0};
    pthread_mutex_lock(&reading->manifest_lock);
    const Pb__Fragment *fragment =
        planned_fragment_decode(&base->manifest, &reading->group[item], &arena, error);
    // Reading a fragment takes only the manifest's name, message and store, so a copy serves.
    Manifest manifest = base->manifest;
    pthread_mutex_unlock(&reading->manifest_lock);
    manifest.file.store = store;
    bool ok =
        fragment && fragment_rows_open(&manifest, fragment, &base->schema, NULL, source, error);
    arena_free(&arena);
    return ok;
}

static bool next_rows(RowSource *source, SourceBatch *rows, Error *error) {
    Reading *reading = (Reading *)((char *)source - offsetof(Reading, source));
    const OptimizePlan *plan = &reading->rewriting->plan;
    size_t done = (size_t)(reading->group - plan->fragments.items) + reading->queue.current;
    store_progress(reading->queue.crew->table, "merging, with %zu fragments to go",
                   plan->fragments.count - done);
    return source_queue_next(&reading->queue, rows, error);
}

static bool copy_rows(Rewriting *rewriting, Crew *crew, const PlannedFragment *group, size_t count,
                      uint64_t max_bytes, Error *error) {
    Reading reading = {{crew, count, max_bytes / 8, bytes_of, open_fragment},
                       {next_rows},
                       rewriting,
                       group,
                       PTHREAD_MUTEX_INITIALIZER};
    bool ok = fragment_writer_drain(&rewriting->writer, &reading.source, error) &&
              fragment_writer_flush(&rewriting->writer, error);
    source_queue_free(&reading.queue);
    if (!ok && error->kind == ERROR_NULL_REFUSED) {
        Error cause = *error;
        fail(error, "%s: damaged: '%s' is NOT NULL, but rows have no value for it",
             crew->table->uri, cause.message);
    }
    return ok;
}

// Gives up to `most` rows, and may give none.
static bool take_lineage(LineageCursor *cursor, Manifest *manifest, RowLineage *rows, size_t most,
                         Error *error) {
    if (!cursor->fragment || cursor->offset == cursor->fragment->physical_rows) {
        arena_reset(&cursor->memory);
        cursor->offset = 0;
        cursor->fragment =
            planned_fragment_decode(manifest, cursor->next++, &cursor->memory, error);
        if (!cursor->fragment ||
            !fragment_deletions(manifest, cursor->fragment, &cursor->deleted, error))
            return false;
    }
    const Pb__Fragment *fragment = cursor->fragment;
    for (cursor->offsets.count = 0;
         cursor->offsets.count < most && cursor->offset < fragment->physical_rows; cursor->offset++)
        if (!roaring_contains(&cursor->deleted.offsets, (uint32_t)cursor->offset) &&
            !VECTOR_APPEND(&cursor->offsets, (uint32_t)cursor->offset))
            return fail_no_memory(error);
    return row_lineage_find(fragment, cursor->offsets.items, cursor->offsets.count, rows, error) ||
           fail_within(error, "fragment %" PRIu64, fragment->id) ||
           fail_in_manifest(error, manifest);
}

// The new fragments from `first` on have just the live rows of the group.
static bool copy_lineage(Rewriting *rewriting, const PlannedFragment *group, size_t first,
                         Error *error) {
    FragmentWriter *writer = &rewriting->writer;
    LineageCursor cursor = {group};
    bool ok = true;
    for (size_t i = first; ok && i < writer->fragments.count; i++) {
        Pb__Fragment *fragment = &writer->fragments.items[i];
        RowLineage *rows = malloc(fragment->physical_rows * sizeof *rows);
        ok = rows || fail_no_memory(error);
        for (size_t done = 0; ok && done < fragment->physical_rows; done += cursor.offsets.count)
            ok = take_lineage(&cursor, &rewriting->base->manifest, rows + done,
                              fragment->physical_rows - done, error);
        ok = ok && row_lineage_write(fragment, rows, &writer->memory, error);
        free(rows);
    }
    deletion_set_free(&cursor.deleted);
    VECTOR_FREE(&cursor.offsets);
    arena_free(&cursor.memory);
    return ok;
}

static bool merge_group(Rewriting *rewriting, Crew *crew, const PlannedFragment *group,
                        size_t count, uint64_t max_bytes, Error *error) {
    const FragmentWriter *writer = &rewriting->writer;
    size_t first = writer->fragments.count;
    if (!copy_rows(rewriting, crew, group, count, max_bytes, error))
        return false;
    for (size_t i = 0; i < count; i++)
        rewriting->rows_dropped += group[i].rows + group[i].deleted_rows;
    for (size_t i = first; i < writer->fragments.count; i++)
        rewriting->rows_dropped -= writer->fragments.items[i].physical_rows;
    RewriteGroup done = {count, writer->fragments.count - first};
    return (VECTOR_APPEND(&rewriting->groups, done) || fail_no_memory(error)) &&
           (!(rewriting->base->manifest.message->reader_flags & FLAG_STABLE_ROW_IDS) ||
            copy_lineage(rewriting, group, first, error));
}

// It never leaves a group with one fragment that is not worth rewriting alone.
static size_t count_for_one_commit(const Rewriting *rewriting, uint64_t max_bytes) {
    const PlannedFragment *all = rewriting->plan.fragments.items;
    size_t most = size_max(max_bytes / COMMIT_BYTES_PER_FRAGMENT, FEWEST_FRAGMENTS_IN_A_COMMIT);
    size_t count = 0;
    for (uint64_t bytes = 0; count < size_min(rewriting->plan.fragments.count, most) &&
                             bytes < FILES_IN_A_COMMIT * rewriting->writer.file_bytes;)
        bytes += size_min(all[count++].bytes, UINT64_MAX - bytes);
    bool starts_group = count == 1 || all[count - 2].group != all[count - 1].group;
    return count + (starts_group && !all[count - 1].is_wasteful);
}

// Only the rows show how many files a narrow dictionary forces. The commit then removes them.
static void give_up_if_no_gain(Rewriting *rewriting) {
    PassedOver *passed_over = &rewriting->plan.passed_over;
    if (rewriting->rows_dropped || rewriting->writer.fragments.count < rewriting->count ||
        !data_file_needs_one_step(&rewriting->base->schema))
        return;
    *passed_over = (PassedOver){
        passed_over->fragments + rewriting->plan.fragments.count, false,
        "a dictionary column with an index of 8 or 16 bits keeps them from fitting fewer files"};
    rewriting->count = 0;
}

bool rewriting_run(Rewriting *rewriting, Crew *crew, uint64_t max_bytes, Error *error) {
    const PlannedFragment *all = rewriting->plan.fragments.items;
    bool ok = fragment_writer_start(&rewriting->writer, rewriting->base, crew->writer,
                                    &rewriting->files, max_bytes, error);
    rewriting->writer.file_rows = rewriting->plan.target_rows;
    rewriting->count = count_for_one_commit(rewriting, max_bytes);
    for (size_t first = 0, end = 0; ok && first < rewriting->count; first = end) {
        while (end < rewriting->count && all[end].group == all[first].group)
            end++;
        ok = merge_group(rewriting, crew, all + first, end - first, max_bytes, error);
    }
    if (ok)
        give_up_if_no_gain(rewriting);
    return ok;
}

void rewriting_free(Rewriting *rewriting) {
    fragment_writer_free(&rewriting->writer);
    VECTOR_FREE(&rewriting->groups);
    optimize_plan_free(&rewriting->plan);
    snapshot_release(rewriting->base);
    *rewriting = (Rewriting){0};
}
