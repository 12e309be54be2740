// Keeps a writer on the table's latest version, and checks that its claims still hold.
#include "memwal/writer/state.h"
#include "table/history/reused_ids.h"

enum {
    SHARDS_AT_ONCE = 128
};

static bool read_latest_rules(Writer *writer, WriteRules *rules, Error *error) {
    Snapshot *snapshot;
    if (!table_watch_open(writer->store, &writer->watch, &snapshot, error))
        return false;
    bool ok = write_rules_read(snapshot, rules, error);
    snapshot_release(snapshot);
    return ok;
}

// A column that was dropped and added again leaves the schema as it was.
static bool compare_rows(const WriteRules *known, const WriteRules *fresh, bool *same_rows,
                         Error *error) {
    bool reused = false;
    *same_rows = known->schema && write_rules_have_same_shards(known, fresh) &&
                 schema_extends(&fresh->schema->table, &known->schema->table);
    if (*same_rows &&
        !reused_ids_since(&fresh->snapshot->manifest, &known->snapshot->manifest, &reused, error))
        return false;
    *same_rows &= !reused;
    return true;
}

// `same_rows` says that rows which were made under the old rules are still good, with NULL in any
// new columns. Says whether the pending ones were kept.
static bool change_rules(Writer *writer, WriteRules *fresh, bool same_rows) {
    WriteRules *known = &writer->rules;
    bool same_shards = known->schema && write_rules_have_same_shards(known, fresh);
    if (same_rows && !wal_schema_matches(known->schema, fresh->schema))
        same_rows = shard_set_widen(&writer->shards, &fresh->schema->stored);
    if (same_rows) {
        shard_set_rebind(&writer->shards, &fresh->schema->stored);
        batch_free(&writer->router.scratch);
    } else {
        pending_drop(writer);
        (same_shards ? shard_set_drop_memtables : shard_set_drop_claims)(&writer->shards);
        router_reset(&writer->router);
    }
    write_rules_free(known);
    *known = *fresh;
    return same_rows;
}

bool writer_refresh(Writer *writer, Error *error) {
    WriteRules fresh = {0};
    bool had_rows = writer_has_pending_rows(writer), same_rows;
    writer->verified_at = (Instant){0};
    if (!read_latest_rules(writer, &fresh, error) ||
        !compare_rows(&writer->rules, &fresh, &same_rows, error)) {
        write_rules_free(&fresh);
        writer->watch = (TableWatch){0};
        return false;
    }
    writer->verified_at = instant_now();
    return change_rules(writer, &fresh, same_rows) || !had_rows ||
           fail(error, "%s: the table's schema, sharding or MemWAL changed during the transaction",
                writer->store->uri);
}

bool writer_should_look_first(const Writer *writer) {
    if (writer->store->traits.cheap_requests)
        return true;
    int64_t age = instant_now().seconds - writer->verified_at.seconds;
    return age < 0 || age > TRUSTED_SECONDS;
}

// Asks about the table in the same round as about the last of the shards, if `is_latest` is given.
static bool look(Writer *writer, OpenShard *const *shards, size_t count, bool *is_latest,
                 Error *error) {
    size_t most = size_min(count, SHARDS_AT_ONCE) * SHARD_WATCH_REQUESTS;
    StoreRequest *requests = malloc((most + TABLE_WATCH_REQUESTS) * sizeof *requests);
    ShardKey *keys = malloc((most + 1) * sizeof *keys);
    bool ok = (requests && keys) || fail_no_memory(error);
    for (bool is_last = false; ok && !is_last;) {
        size_t width = size_min(count, SHARDS_AT_ONCE), asked = width * SHARD_WATCH_REQUESTS;
        for (size_t i = 0, at = 0; i < width; i++, at += SHARD_WATCH_REQUESTS)
            shard_watch_ask(shards[i]->writer.shard, shards[i]->writer.watch, keys + at,
                            requests + at);
        is_last = width == count;
        bool with_table = is_last && is_latest;
        store_run(writer->store, requests,
                  asked + (with_table ? table_watch_ask(&writer->watch, requests + asked) : 0));
        if (with_table)
            *is_latest = table_watch_holds(&writer->watch, requests + asked);
        for (size_t i = 0; ok && i < width; i++, shards++, count--) {
            ShardWriter *shard = &(*shards)->writer;
            if (shard_watch_holds(shard->watch, requests + i * SHARD_WATCH_REQUESTS))
                shard->unconfirmed = (EntryNote){0};
            else
                ok = shard_writer_still_ours(shard, error);
        }
    }
    free(requests);
    free(keys);
    return ok;
}

bool writer_verify_claims(Writer *writer, OpenShard *const *shards, size_t count, Error *error) {
    return look(writer, shards, count, NULL, error);
}

bool writer_verify(Writer *writer, OpenShard *const *shards, size_t count, Error *error) {
    bool is_latest = false;
    if (!look(writer, shards, count, &is_latest, error))
        return false;
    if (!is_latest)
        return writer_refresh(writer, error);
    writer->verified_at = instant_now();
    return true;
}
