#include "memwal/writer/writer.h"

#include <stdlib.h>

enum {
    // On a remote store a look costs a round trip, so a stream of commits relies on the one that
    // follows each.
    TRUSTED_SECONDS = 1,
    // Cleanup can delete a version's successor and keep the version, which would fool a watch.
    WATCHED_SECONDS = 10,
};

void writer_init(Writer *writer, Store *store) {
    *writer = (Writer){.store = store};
}

void writer_tidy(Writer *writer) {
    ShardWriter **shards = BUFFER_ITEMS(&writer->shards, ShardWriter *);
    size_t kept = 0;
    for (size_t i = 0; i < writer_shard_count(writer); i++) {
        ShardWriter *shard = shards[i];
        batch_free(&shard->pending);
        shard->pending_bytes = 0;
        if (shard->claim != CLAIM_NONE) {
            shards[kept++] = shard;
            continue;
        }
        shard_writer_release(shard);
        free(shard);
        buffer_truncate(&writer->bucket_shards, 0);
    }
    buffer_truncate(&writer->shards, kept * sizeof *shards);
    buffer_free(&writer->runs);
    writer->pending_rows = writer->pending_bytes = 0;
}

static void forget_rows(Writer *writer, bool and_claims) {
    for (size_t i = 0; i < writer_shard_count(writer); i++) {
        ShardWriter *shard = writer_shard_at(writer, i);
        memtable_reset(&shard->memtable, shard->memtable.after);
        if (and_claims)
            shard_writer_release(shard);
    }
    writer_tidy(writer);
    batch_free(&writer->scratch);
}

void writer_rest(Writer *writer) {
    forget_rows(writer, false);
    writer->flush_owed = false;
}

void writer_free(Writer *writer) {
    forget_rows(writer, true);
    buffer_free(&writer->shards);
    buffer_free(&writer->bucket_shards);
    target_free(&writer->target);
    store_close(writer->store);
}

ShardWriter *writer_shard(Writer *writer, ShardId id, Error *error) {
    size_t count = writer_shard_count(writer), low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = shard_id_compare(writer_shard_at(writer, middle)->shard.id, id);
        if (order == 0)
            return writer_shard_at(writer, middle);
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    ShardWriter *shard = malloc(sizeof *shard);
    if (!shard || !BUFFER_PUSH(&writer->shards, ShardWriter *)) {
        free(shard);
        buffer_truncate(&writer->shards, writer->shards.size);
        fail_no_memory(error);
        return NULL;
    }
    *shard = (ShardWriter){writer->store, &writer->target, {writer->target.index.directory, id}};
    ShardWriter **shards = BUFFER_ITEMS(&writer->shards, ShardWriter *);
    memmove(shards + low + 1, shards + low, (count - low) * sizeof *shards);
    return shards[low] = shard;
}

bool writer_refresh(Writer *writer, Error *error) {
    Target fresh, *known = &writer->target;
    writer->loaded_at = writer->verified_at = (Instant){0};
    if (!target_load(writer->store, &fresh, error) ||
        !target_check_writable(writer->store, &fresh, error)) {
        target_free(&fresh);
        return false;
    }
    bool same_shards = known->schema && target_has_same_shards(known, &fresh);
    bool same_rows = same_shards && wal_schema_matches(known->schema, fresh.schema);
    bool loses_rows = !same_rows && writer->pending_rows > 0;
    if (same_rows) { // batches point to the schema that we have
        WalSchema *spare = fresh.schema;
        fresh.schema = known->schema;
        known->schema = spare;
    } else {
        forget_rows(writer, !same_shards);
    }
    target_free(known);
    *known = fresh;
    writer->loaded_at = writer->verified_at = instant_now();
    return !loses_rows ||
           fail(error, "%s: the table's schema or sharding changed during the transaction",
                writer->store->uri);
}

static bool is_recent(Instant then, int64_t seconds) {
    int64_t age = instant_now().seconds - then.seconds;
    return age >= 0 && age <= seconds;
}

bool writer_should_look_first(const Writer *writer) {
    return !writer->store->remote || !is_recent(writer->verified_at, TRUSTED_SECONDS);
}

bool writer_verify(Writer *writer, ShardWriter *const *shards, size_t count, Error *error) {
    bool watched = is_recent(writer->loaded_at, WATCHED_SECONDS);
    StoreRequest *requests = malloc((count + 1) * WATCH_REQUESTS * sizeof *requests);
    if (!requests)
        return fail_no_memory(error);
    StoreRequest *for_table = requests + count * WATCH_REQUESTS;
    for (size_t i = 0; i < count; i++)
        watch_ask(&shards[i]->watch, requests + i * WATCH_REQUESTS);
    watch_ask(&writer->target.watch, for_table);
    store_run(writer->store, requests, (count + watched) * WATCH_REQUESTS);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = watch_holds(&shards[i]->watch, requests + i * WATCH_REQUESTS) ||
             shard_writer_still_ours(shards[i], error);
    // Last, because a refresh may free the shards.
    ok = ok && ((watched && watch_holds(&writer->target.watch, for_table)) ||
                writer_refresh(writer, error));
    free(requests);
    if (ok)
        writer->verified_at = instant_now();
    return ok;
}

bool writer_begin(Writer *writer, const WalSchema *expected, const WriterOptions *options,
                  Error *error) {
    bool starts = writer->pending_rows == 0;
    writer->options = *options;
    if (starts && writer_should_look_first(writer) && !writer_verify(writer, NULL, 0, error))
        return false;
    // The table may have been opened later than our last look.
    if (starts && !wal_schema_matches(writer->target.schema, expected) &&
        !writer_refresh(writer, error))
        return false;
    return target_check_schema(writer->store, &writer->target, expected, error) &&
           (!starts || !writer->flush_owed || writer_flush_excess(writer, error) ||
            fail_within(error, "no rows are accepted until the automatic flush succeeds"));
}
