// Flushes the shards that the user asks for, and joins or takes over those that we do not hold.
#include "memwal/writer/state.h"

typedef struct {
    Writer *writer;
    FlushedSstables *flushed;
    bool holds_none; // so the plain form has only others' rows to flush, or to tell of
} Request;

// Where writers share the shard each SSTable takes one generation, and they may go on writing.
static bool flush_held(const Request *request, ShardId id, Error *error) {
    for (uint64_t end = 0;;) {
        FlushedSstable *sstable = VECTOR_PUSH(request->flushed);
        if (!sstable)
            return fail_no_memory(error);
        bool ok = writer_flush_shard(request->writer, id, sstable, error);
        request->flushed->count -= !ok || sstable->generation == 0;
        OpenShard *open = ok ? shard_set_touch(&request->writer->shards, id, error) : NULL;
        if (!open)
            return false;
        ShardWriter *shard = &open->writer;
        end = end ? end : shard->last_position;
        if (shard->claim != CLAIM_HELD || shard->memtable.after >= end)
            return true;
        if (!shard_writer_catch_up(shard, error))
            return false;
        if (shard->memtable.row_count == 0)
            return true;
    }
}

static bool fail_for_foreign_rows(const ShardWriter *shard, Error *error) {
    ShardIdText id = shard_id_format(shard->shard.id);
    fail_as(error, ERROR_FOREIGN_ROWS, "%s: another writer left unflushed rows in %s",
            shard->store->uri, id.text);
    error_set_subject(error, id.text);
    return false;
}

static bool enter_if_due(const Request *request, ShardWriter *shard, Takeover takeover,
                         Error *error) {
    WalTail tail = {0};
    bool ok = shard_writer_inspect(shard, &tail, error);
    bool may_enter = takeover >= TAKE_ONE || manifest_is_shared(tail.manifest.message);
    if (ok && !tail.manifest.message && takeover == TAKE_ONE)
        ok = fail(error, "%s has no shard %s", shard->store->uri,
                  shard_id_format(shard->shard.id).text);
    else if (ok && !may_enter && takeover == TAKE_NONE && shard->claim == CLAIM_LOST)
        ok = shard_writer_fail_fenced(shard, error);
    else if (ok && !may_enter && takeover == TAKE_NONE && request->holds_none)
        ok = shard->memtable.row_count == 0 || fail_for_foreign_rows(shard, error);
    else if (ok && may_enter && shard->memtable.row_count > 0)
        ok = shard_writer_check_claimable(shard, &tail.manifest, error) &&
             shard_writer_claim(shard, tail.manifest, error);
    else if (ok && may_enter)
        shard_writer_release(shard);
    wal_tail_free(&tail);
    return ok;
}

static bool flush_or_enter(const Request *request, ShardId id, Takeover takeover, Error *error) {
    ShardSet *set = &request->writer->shards;
    if (shard_set_holds(set, id) && flush_held(request, id, error))
        return true;
    OpenShard *shard = shard_set_touch(set, id, error);
    if (!shard || (error->kind != ERROR_NONE && error->kind != ERROR_CLAIM_LOST))
        return false;
    return enter_if_due(request, &shard->writer, takeover, error) &&
           (shard->writer.claim != CLAIM_HELD || flush_held(request, id, error));
}

typedef VECTOR(ShardId) ShardIds;

static bool add_id(ShardIds *ids, ShardId id, Error *error) {
    return VECTOR_APPEND(ids, id) || fail_no_memory(error);
}

static int compare_ids(const void *a, const void *b) {
    return shard_id_compare(*(const ShardId *)a, *(const ShardId *)b);
}

// The ids may repeat.
static bool choose(Writer *writer, Takeover takeover, ShardId one, ShardIds *ids, Error *error) {
    const ShardSet *set = &writer->shards;
    ShardList listed = {0};
    bool ok = takeover == TAKE_ONE
                  ? add_id(ids, one, error)
                  : shard_list(writer->store, writer->rules.index.directory, &listed, error);
    for (size_t i = 0; ok && i < listed.count; i++)
        ok = add_id(ids, listed.items[i].id, error);
    for (size_t i = 0; ok && i < set->all.count; i++)
        ok = add_id(ids, set->all.items[i]->writer.shard.id, error);
    VECTOR_FREE(&listed);
    VECTOR_SORT(ids, compare_ids);
    return ok;
}

static bool flush_chosen(const Request *request, const ShardIds *ids, Takeover takeover,
                         ShardId one, Error *first_error) {
    bool ok = true;
    for (size_t i = 0; i < ids->count && (ok || !error_ends_query(first_error)); i++) {
        ShardId id = ids->items[i];
        if (i > 0 && shard_id_equal(id, ids->items[i - 1]))
            continue;
        bool passed_over = takeover == TAKE_ONE && !shard_id_equal(id, one);
        Error error = {0};
        bool is_done = flush_or_enter(request, id, passed_over ? TAKE_NONE : takeover, &error);
        shard_set_tidy(&request->writer->shards);
        if (!is_done && (ok || error_ends_query(&error)))
            *first_error = error;
        ok &= is_done;
    }
    return ok;
}

bool writer_flush(Writer *writer, Takeover takeover, ShardId one, FlushedSstables *flushed,
                  Error *error) {
    ShardIds ids = {0};
    pending_drop(writer);
    bool ok = writer_verify(writer, NULL, 0, error) && choose(writer, takeover, one, &ids, error) &&
              flush_chosen(&(Request){writer, flushed, writer->shards.all.count == 0}, &ids,
                           takeover, one, error);
    VECTOR_FREE(&ids);
    return ok;
}
