// Runs the steps of a pass so that they overlap: each file is encoded, written and synced while the
// rows of the next are merged, and the last one while the base table is scanned.
#include "upkeep/compact/pass.h"

#include "columnar/key.h"
#include "table/history/schema_log.h"
#include "util/parallel.h"

typedef struct {
    RowSource source; // of the rows that win
    Pass *pass;
    Crew *crew;
    SstableQueue queue;
} Merging;

static bool next_winners(RowSource *source, SourceBatch *rows, Error *error) {
    Merging *merging = (Merging *)source;
    const ListedSstable *from;
    return sstable_queue_next(&merging->queue, rows, &from, error) &&
           (!rows->batch || winners_judge(&merging->pass->winners, from, rows, false, error));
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

static bool scan_or_write(void *context, size_t task, Error *error) {
    Merging *merging = context;
    Pass *pass = merging->pass;
    return task == 0 ? pass_scan_base(pass, merging->crew, pass->origin, error)
                     : fragment_writer_flush(&pass->writer, error) &&
                           sync_shard_manifests(&pass->plan, merging->crew->writer, error);
}

static bool adopt_all(Pass *pass, Error *error) {
    const SstableList *taken = &pass->plan.taken;
    for (size_t i = 0; i < taken->count; i++)
        if (!adopt_sstable(pass,
                           taken->items[pass->origin->schema.key_count ? taken->count - 1 - i : i],
                           error))
            return false;
    return true;
}

// Lance changes a column to NOT NULL, or adds such a one, after a look at the base table alone.
static bool explain_null(const Store *store, Error *error) {
    Error cause = *error;
    return cause.kind == ERROR_NULL_REFUSED &&
           fail(error,
                "%s: '%s' is NOT NULL, but pending rows have no value for it, as when it was "
                "added or changed after their flush. In pylance, dataset.alter_columns("
                "{\"path\": \"%s\", \"nullable\": True}) allows them",
                store->uri, cause.message, cause.message);
}

bool pass_check_schema(Pass *pass, Error *error) {
    const Schema *schema = &pass->origin->schema;
    return (adopt_check_schema(schema, error) && key_check_flushable(schema, error)) ||
           fail_within(error, "%s", pass->origin->store->uri);
}

bool pass_run(Pass *pass, Crew *crew, uint64_t max_bytes, Error *error) {
    const Schema *schema = &pass->origin->schema;
    // Without a key no row replaces another, so the rows keep their order.
    Merging merging = {{next_winners},
                       pass,
                       crew,
                       {{crew, .ahead_bytes = max_bytes / 8},
                        schema,
                        NULL,
                        &pass->plan.taken,
                        schema->key_count > 0,
                        &pass->origin->manifest}};
    bool ok =
        schema_log_of(&pass->origin->manifest, error) && // before threads share it
        fragment_writer_start(&pass->writer, pass->origin, crew->writer, &pass->files, max_bytes,
                              error) &&
        (schema_find_unwritable(schema)
             ? adopt_all(pass, error)
             : fragment_writer_drain(&pass->writer, &merging.source, error)) &&
        parallel_run(&(ParallelWork){scan_or_write, &merging, 2, .waits = true, crew->interrupt},
                     error);
    sstable_queue_free(&merging.queue);
    return ok || explain_null(crew->table, error);
}

void pass_free(Pass *pass) {
    base_scan_free(&pass->base);
    fragment_writer_free(&pass->writer);
    winners_free(&pass->winners);
    pass_plan_free(&pass->plan);
    snapshot_release(pass->origin);
    *pass = (Pass){0};
}
