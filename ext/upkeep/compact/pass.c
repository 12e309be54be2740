// Runs the steps of a pass so that they overlap: each file is encoded, written and synced while the
// rows of the next are merged, and the last one while the base table is scanned.
#include "upkeep/compact/pass.h"

#include "columnar/key.h"
#include "table/commit/next_version.h"
#include "table/flags.h"
#include "table/history/schema_log.h"
#include "upkeep/compact/adopt.h"
#include "util/parallel.h"

#define SMALLEST_FILE_BOUND MIB
#define LARGEST_FILE_BOUND (512 * MIB)
#define FILE_ROWS ((size_t)1 << 20) // Lance's own default

typedef struct {
    Pass *pass;
    Crew *crew;
    size_t file_bytes;
    SstableQueue queue;
    const ListedSstable *from;
    SourceBatch rows;
    RowRange rest;    // of `rows`, yet to be merged
    size_t row_bytes; // their average
    bool is_merged;
    Batch filling, full;
} Pipeline;

static size_t batch_bytes(const Column *columns, size_t count) {
    size_t bytes = 0;
    for (const Column *column = columns; column < columns + count; column++)
        bytes += column->validity.size + column->offsets.size + column->values.size +
                 batch_bytes(column->children, column->children ? column->field->child_count : 0);
    return bytes;
}

static bool read_next_batch(Pipeline *pipeline, Error *error) {
    if (!sstable_queue_next(&pipeline->queue, &pipeline->rows, &pipeline->from, error))
        return false;
    const Batch *batch = pipeline->rows.batch;
    pipeline->is_merged = !batch;
    pipeline->rest = (RowRange){0, batch ? batch->row_count : 0};
    if (pipeline->rest.count)
        pipeline->row_bytes =
            batch_bytes(batch->columns, batch->schema->field_count) / batch->row_count + 1;
    return true;
}

// Takes as many rows at a time as will probably fit the file.
static bool fill(Pipeline *pipeline, Error *error) {
    Batch *file = &pipeline->filling;
    for (RowRange *rest = &pipeline->rest;;) {
        if (!rest->count && !read_next_batch(pipeline, error))
            return false;
        size_t bytes = batch_bytes(file->columns, file->schema->field_count);
        if (pipeline->is_merged || bytes >= pipeline->file_bytes || file->row_count == FILE_ROWS)
            return true;
        size_t room = size_min((pipeline->file_bytes - bytes) / pipeline->row_bytes + 1,
                               FILE_ROWS - file->row_count);
        RowRange taken = {rest->first, size_min(rest->count, room)};
        if (!winners_take(&pipeline->pass->winners, pipeline->from, &pipeline->rows, taken, file,
                          error))
            return false;
        *rest = (RowRange){rest->first + taken.count, rest->count - taken.count};
    }
}

static bool write_full(Pipeline *pipeline, Error *error) {
    return new_files_write_rows(&pipeline->pass->files, pipeline->crew->writer, &pipeline->full,
                                pipeline->pass->version, error);
}

// Lance never syncs. If a power cut took the shard manifest that lists a generation and left our
// mark, the shard's writer would give that number to new rows, and the mark would hide them.
static bool sync_shard_manifests(const PassPlan *plan, Store *store, Error *error) {
    size_t count = store->traits.needs_sync ? plan->marks.count : 0;
    StoreRequest *syncs = calloc(count + 1, sizeof *syncs);
    ShardKey *keys = calloc(count + 1, sizeof *keys);
    bool ok = (syncs && keys) || fail_no_memory(error);
    for (size_t i = 0; ok && i < count; i++) {
        const ListedShard *shard = plan->marks.items[i].shard;
        keys[i] = shard_manifest_key(shard->shard, shard->manifest_version);
        syncs[i] = (StoreRequest){.operation = STORE_SYNC, .key = keys[i].text};
    }
    if (ok)
        store_run(store, syncs, count);
    // A vacuum removes a manifest only once a later one has stood for a day.
    for (size_t i = 0; ok && i < count; i++) {
        ok = syncs[i].error.kind == ERROR_NONE || syncs[i].error.kind == ERROR_ABSENT;
        if (!ok)
            *error = syncs[i].error;
    }
    free(syncs);
    free(keys);
    return ok;
}

static bool fill_or_write(void *pipeline, size_t task, Error *error) {
    return task == 0 ? fill(pipeline, error) : write_full(pipeline, error);
}

static bool scan_or_write(void *context, size_t task, Error *error) {
    Pipeline *pipeline = context;
    Pass *pass = pipeline->pass;
    return task == 0 ? base_scan(&pass->base, pipeline->crew, pass->origin, &pass->winners, error)
                     : write_full(pipeline, error) &&
                           sync_shard_manifests(&pass->plan, pipeline->crew->writer, error);
}

static bool side_by_side(Pipeline *pipeline, bool (*task)(void *, size_t, Error *), size_t count,
                         Error *error) {
    return parallel_run(&(ParallelWork){task, pipeline, count, .waits = true,
                                        .interrupt = pipeline->crew->interrupt},
                        error);
}

static bool run_pipeline(Pipeline *pipeline, Error *error) {
    const Schema *schema = &pipeline->pass->origin->schema;
    if (!batch_init(&pipeline->filling, schema, error) ||
        !batch_init(&pipeline->full, schema, error))
        return false;
    while (!pipeline->is_merged) {
        if (!side_by_side(pipeline, fill_or_write, pipeline->full.row_count ? 2 : 1, error))
            return false;
        Batch written = pipeline->full;
        pipeline->full = pipeline->filling;
        pipeline->filling = written;
        batch_truncate(&pipeline->filling, 0);
    }
    return side_by_side(pipeline, scan_or_write, 2, error);
}

static bool adopt_all(Pass *pass, Crew *crew, Error *error) {
    const Schema *schema = &pass->origin->schema;
    const SstableList *taken = &pass->plan.taken;
    for (size_t i = 0; i < taken->count; i++)
        if (!adopt_sstable(crew->table, pass->origin, pass->version,
                           taken->items[schema->key_count ? taken->count - 1 - i : i],
                           &pass->winners, &pass->files, error))
            return false;
    return base_scan(&pass->base, crew, pass->origin, &pass->winners, error) &&
           sync_shard_manifests(&pass->plan, crew->table, error);
}

bool pass_check_schema(Pass *pass, Error *error) {
    const Schema *schema = &pass->origin->schema;
    return next_version_data_format(&pass->origin->manifest, &pass->version, error) &&
           ((adopt_check_schema(schema, error) && key_check_flushable(schema, error)) ||
            fail_within(error, "%s", pass->origin->store->uri));
}

bool pass_run(Pass *pass, Crew *crew, uint64_t max_bytes, Error *error) {
    const Schema *schema = &pass->origin->schema;
    // Two files are in memory at a time, and one also in its encoded form: half of the bound.
    Pipeline pipeline = {
        pass, crew, .row_bytes = 1,
        .file_bytes = size_min(size_max(max_bytes / 6, SMALLEST_FILE_BOUND), LARGEST_FILE_BOUND),
        // Without a key no row replaces another, so the rows keep their order.
        .queue = {crew, schema, NULL, &pass->plan.taken, schema->key_count > 0, max_bytes / 8,
                  &pass->origin->manifest}};
    if (!schema_log_of(&pass->origin->manifest, error)) // before threads share it
        return false;
    pass->is_done = schema_find_unwritable(schema) ? adopt_all(pass, crew, error)
                                                   : run_pipeline(&pipeline, error);
    sstable_queue_free(&pipeline.queue);
    batch_free(&pipeline.filling);
    batch_free(&pipeline.full);
    return pass->is_done;
}

static bool same_field(const Pb__Field *a, const Pb__Field *b) {
    return a->id == b->id && a->parent_id == b->parent_id && a->nullable == b->nullable &&
           a->primary_key == b->primary_key && a->primary_key_position == b->primary_key_position &&
           strcmp(a->logical_type, b->logical_type) == 0;
}

static bool same_storage(const Pb__Manifest *a, const Pb__Manifest *b) {
    if (a->n_fields != b->n_fields || a->n_base_paths != b->n_base_paths ||
        ((a->reader_flags ^ b->reader_flags) & FLAG_STABLE_ROW_IDS) || !a->data_format ||
        !b->data_format || strcmp(a->data_format->version, b->data_format->version) != 0)
        return false;
    for (size_t i = 0; i < a->n_fields; i++)
        if (!same_field(a->fields[i], b->fields[i]))
            return false;
    return true;
}

bool pass_holds_for(const Pass *pass, const Snapshot *latest, const MemWalIndex *index) {
    if (!pass->is_done || !same_storage(pass->origin->manifest.message, latest->manifest.message))
        return false;
    for (size_t i = 0; i < pass->plan.marks.count; i++) {
        const RaisedMark *mark = &pass->plan.marks.items[i];
        if (strcmp(mark->shard->shard.directory.name, index->directory.name) != 0 ||
            mark->from != mark_of(index, mark->shard))
            return false;
    }
    return true;
}

bool pass_run_again(Pass *pass, Crew *crew, Snapshot *latest, Error *error) {
    pass->is_done = new_files_check(&pass->files, crew->table, error) &&
                    new_files_check(&pass->base.files, crew->table, error) &&
                    base_scan(&pass->base, crew, latest, &pass->winners, error);
    return pass->is_done;
}

void pass_free(Pass *pass) {
    base_scan_free(&pass->base);
    new_files_free(&pass->files);
    winners_free(&pass->winners);
    pass_plan_free(&pass->plan);
    snapshot_release(pass->origin);
    *pass = (Pass){0};
}
