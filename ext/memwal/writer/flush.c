// Decides which shards to flush: those over the limits, or those that the user asks for.
#include "memwal/writer/state.h"
#include "util/limits.h"

// What the MemTables' batches may take beside their rows. In a wide table, many one-row batches
// weigh more than their rows do.
#define BATCH_OVERHEAD_BYTES (256 * MIB)

static bool flush_shard(Writer *writer, ShardId id, FlushedSstable *flushed, Error *error) {
    OpenShard *shard = shard_set_touch(&writer->shards, id, error);
    if (!shard)
        return false;
    bool ok = shard_writer_flush(&shard->writer, flushed, error);
    shard_set_recount(&writer->shards, shard);
    return ok;
}

// Brings the MemTables that trail up to date, and flushes those with more batches than Lance takes.
static bool review(Writer *writer, Error *error) {
    ShardSet *set = &writer->shards;
    for (size_t i = 0; i < set->all.count; i++) {
        ShardWriter *shard = &set->all.items[i]->writer;
        FlushedSstable flushed;
        if (shard->claim == CLAIM_HELD &&
            !(shard_set_touch(set, shard->shard.id, error) && shard_writer_catch_up(shard, error) &&
              (shard->memtable.batches.count < writer->rules.max_batches ||
               flush_shard(writer, shard->shard.id, &flushed, error))))
            return false;
    }
    set->needs_review = false;
    shard_set_tidy(set);
    return true;
}

static uint64_t limit_of(const Writer *writer, LoadKind kind) {
    const WriterOptions *options = &writer->options;
    const WriteRules *rules = &writer->rules;
    if (kind == LOAD_BYTES)
        return options->max_memtable_size ? options->max_memtable_size : rules->max_bytes;
    if (kind == LOAD_ROWS)
        return options->max_memtable_rows ? options->max_memtable_rows : rules->max_rows;
    return BATCH_OVERHEAD_BYTES / memtable_batch_overhead(&rules->schema->stored);
}

typedef struct {
    uint64_t load;
    ShardId id;
} Share;

static int compare_largest_first(const void *a, const void *b) {
    const Share *left = a, *right = b;
    if (left->load != right->load)
        return left->load > right->load ? -1 : 1;
    return shard_id_compare(left->id, right->id);
}

static bool flush_largest(Writer *writer, LoadKind kind, Error *error) {
    const ShardSet *set = &writer->shards;
    uint64_t limit = limit_of(writer, kind);
    if (set->load[kind] < limit)
        return true;
    VECTOR(Share) shares = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < set->all.count; i++) {
        Share share = {set->all.items[i]->load[kind], set->all.items[i]->writer.shard.id};
        ok = share.load == 0 || VECTOR_APPEND(&shares, share) || fail_no_memory(error);
    }
    VECTOR_SORT(&shares, compare_largest_first);
    for (size_t i = 0; ok && i < shares.count && set->load[kind] >= limit; i++) {
        FlushedSstable flushed;
        ok = flush_shard(writer, shares.items[i].id, &flushed, error);
    }
    VECTOR_FREE(&shares);
    return ok;
}

bool writer_flush_excess(Writer *writer, Error *error) {
    pending_drop(writer);
    bool ok = !writer->shards.needs_review || review(writer, error);
    for (LoadKind kind = 0; ok && kind < LOAD_KINDS; kind++)
        ok = flush_largest(writer, kind, error);
    shard_set_tidy(&writer->shards);
    writer->flush_owed = !ok;
    return ok;
}

void writer_flush_after_commit(Writer *writer) {
    Error untold;
    if (writer->rules.schema && !writer_has_pending_rows(writer))
        (void)!writer_flush_excess(writer, &untold);
}

static bool flush_held(ShardWriter *shard, FlushedSstables *flushed, Error *error) {
    if (shard->claim == CLAIM_LOST)
        return shard_writer_fail_fenced(shard, error);
    if (!VECTOR_RESERVE(flushed, 1))
        return fail_no_memory(error);
    FlushedSstable *sstable = &flushed->items[flushed->count];
    if (!shard_writer_flush(shard, sstable, error))
        return false;
    flushed->count += sstable->generation != 0;
    return true;
}

static bool fail_for_foreign_rows(const ShardWriter *shard, Error *error) {
    ShardIdText id = shard_id_format(shard->shard.id);
    fail_as(
        error, ERROR_FOREIGN_ROWS,
        "%s: this connection has claimed no shard, but another writer left unflushed rows in %s",
        shard->store->uri, id.text);
    error_set_subject(error, id.text);
    return false;
}

static bool flush_unclaimed(ShardWriter *shard, Takeover takeover, FlushedSstables *flushed,
                            Error *error) {
    WalTail tail = {0};
    bool ok = shard_writer_inspect(shard, &tail, error);
    if (ok && !tail.manifest.message && takeover == TAKE_ONE)
        ok = fail(error, "%s has no shard %s", shard->store->uri,
                  shard_id_format(shard->shard.id).text);
    else if (ok && shard->memtable.row_count > 0 && takeover == TAKE_NONE)
        ok = fail_for_foreign_rows(shard, error);
    else if (ok && shard->memtable.row_count > 0)
        ok = shard_writer_check_claimable(shard, &tail.manifest, error) &&
             shard_writer_claim(shard, tail.manifest, error) && flush_held(shard, flushed, error);
    wal_tail_free(&tail);
    return ok;
}

static bool flush_or_take_over(ShardWriter *shard, Takeover takeover, FlushedSstables *flushed,
                               Error *error) {
    bool ok = shard->claim == CLAIM_NONE || flush_held(shard, flushed, error);
    bool is_unclaimed = ok && shard->claim == CLAIM_NONE;
    if (shard->claim == CLAIM_LOST && takeover != TAKE_NONE) {
        shard_writer_release(shard);
        is_unclaimed = true;
    }
    if (is_unclaimed)
        ok = flush_unclaimed(shard, takeover, flushed, error);
    if (shard->claim == CLAIM_NONE)
        shard_writer_release(shard);
    return ok;
}

// With nothing claimed, the plain form looks at every shard, but only to say what it left alone.
static bool touch_chosen(Writer *writer, Takeover takeover, ShardId one, Error *error) {
    ShardSet *set = &writer->shards;
    ShardList listed = {0};
    bool ok = true;
    if (takeover == TAKE_ONE)
        ok = shard_set_touch(set, one, error) != NULL;
    else if (takeover == TAKE_ALL || set->all.count == 0)
        ok = shard_list(writer->store, writer->rules.index.directory, &listed, error);
    for (size_t i = 0; ok && i < listed.count; i++)
        ok = shard_set_touch(set, listed.items[i].id, error) != NULL;
    for (size_t i = 0; ok && i < set->all.count; i++)
        ok = shard_set_touch(set, set->all.items[i]->writer.shard.id, error) != NULL;
    VECTOR_FREE(&listed);
    return ok;
}

static bool flush_touched(const OpenShards *shards, Takeover takeover, ShardId one,
                          FlushedSstables *flushed, Error *first_error) {
    bool ok = true;
    for (size_t i = 0; i < shards->count && (ok || !error_ends_query(first_error)); i++) {
        ShardWriter *shard = &shards->items[i]->writer;
        bool passed_over = takeover == TAKE_ONE && !shard_id_equal(shard->shard.id, one);
        Error error;
        if (flush_or_take_over(shard, passed_over ? TAKE_NONE : takeover, flushed, &error))
            continue;
        if (ok || error_ends_query(&error))
            *first_error = error;
        ok = false;
    }
    return ok;
}

bool writer_flush(Writer *writer, Takeover takeover, ShardId one, FlushedSstables *flushed,
                  Error *error) {
    pending_drop(writer);
    bool ok = writer_verify(writer, NULL, 0, error) && touch_chosen(writer, takeover, one, error) &&
              flush_touched(&writer->shards.touched, takeover, one, flushed, error);
    shard_set_tidy(&writer->shards);
    return ok;
}
