// Flushes the shards that the user asks for, and joins or takes over those that we do not hold.
#include "memwal/writer/state.h"
#include "store/turns.h"
#include "util/order.h"

typedef VECTOR(ShardId) ShardIds;

typedef struct {
    Writer *writer;
    FlushedSstables *flushed;
    bool holds_none; // so the plain form has only others' rows to flush, or to tell of
    Takeover takeover;
    ShardId one;
    ShardIds ids;
    bool *is_over; // for each of those
    size_t failed; // the first of them that has, or SIZE_MAX
    Error *error;
} Request;

// Where writers share the shard each SSTable takes one generation, and they may go on writing.
static bool flush_held(const Request *request, ShardId id, Error *error) {
    for (uint64_t end = 0;;) {
        FlushedSstable sstable;
        if (!writer_flush_shard(request->writer, id, &sstable, error))
            return false;
        if (sstable.generation && !VECTOR_APPEND(request->flushed, sstable))
            return fail_no_memory(error);
        OpenShard *open = shard_set_touch(&request->writer->shards, id, error);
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

// One shard's failure does not keep the others from their turn, unless it ends the query.
static bool flush_chosen(void *context, size_t index, Error *error) {
    Request *request = context;
    ShardSet *set = &request->writer->shards;
    const ShardId *id = &request->ids.items[index];
    if (request->is_over[index] || (index > 0 && shard_id_equal(*id, id[-1])))
        return true;
    bool passed_over = request->takeover == TAKE_ONE && !shard_id_equal(*id, request->one);
    bool is_among_others = request->writer->store->turns != NULL;
    error->kind = ERROR_NONE;
    bool ok = flush_or_enter(request, *id, passed_over ? TAKE_NONE : request->takeover, error);
    if (is_among_others)
        shard_set_drop_unheld_rows(set, *id);
    else
        shard_set_tidy(set);
    request->is_over[index] = ok || !is_among_others || error->kind != ERROR_SCHEMA_CHANGED;
    if (!ok && request->is_over[index] && index < request->failed) {
        request->failed = index;
        *request->error = *error;
    }
    return ok || !error_ends_query(error);
}

// Those that need a newer version of the table go one at a time afterwards.
static bool flush_all(Request *request, Error *error) {
    Writer *writer = request->writer;
    MemWalDirectory directory = writer->rules.index.directory;
    Error ending;
    bool ok = store_run_tasks(
        writer->store, &(StoreTasks){flush_chosen, request, request->ids.count, directory.name},
        &ending);
    shard_set_tidy(&writer->shards);
    for (size_t i = 0; ok && i < request->ids.count; i++)
        ok = flush_chosen(request, i, &ending);
    if (!ok)
        *error = ending;
    return ok && request->failed == SIZE_MAX;
}

static int compare_flushed(const void *a, const void *b) {
    const FlushedSstable *left = a, *right = b;
    int order = shard_id_compare(left->shard, right->shard);
    return order ? order : order_by_u64(&left->generation, &right->generation);
}

bool writer_flush(Writer *writer, Takeover takeover, ShardId one, FlushedSstables *flushed,
                  Error *error) {
    Request request = {writer, flushed, .takeover = takeover, one, .failed = SIZE_MAX, error};
    pending_drop(writer);
    if (!writer_verify(writer, NULL, 0, error))
        return false;
    request.holds_none = writer->shards.all.count == 0;
    bool ok = choose(writer, takeover, one, &request.ids, error) &&
              ((request.is_over = calloc(request.ids.count + 1, sizeof(bool))) ||
               fail_no_memory(error)) &&
              flush_all(&request, error);
    VECTOR_SORT(flushed, compare_flushed);
    free(request.is_over);
    VECTOR_FREE(&request.ids);
    return ok;
}
