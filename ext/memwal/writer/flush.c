// Flushes the shards that are over the limits.
#include "memwal/writer/state.h"
#include "util/limits.h"

// What the MemTables' batches may take beside their rows. In a wide table, many one-row batches
// weigh more than their rows do.
#define BATCH_OVERHEAD_BYTES (256 * MIB)

enum {
    REFRESHES = 8
};

// A writer that is still on an older version than an entry's would drop that entry's new columns.
// The refresh may free the shards, so each attempt finds its own by the id, and a task among others
// leaves it to the caller.
bool writer_flush_shard(Writer *writer, ShardId id, FlushedSstable *flushed, Error *error) {
    for (int attempt = 1;; attempt++) {
        OpenShard *shard = shard_set_touch(&writer->shards, id, error);
        *flushed = (FlushedSstable){0};
        if (!shard)
            return false;
        bool ok =
            shard->writer.claim != CLAIM_HELD || shard_writer_flush(&shard->writer, flushed, error);
        shard_set_recount(&writer->shards, shard);
        if (ok || error->kind != ERROR_SCHEMA_CHANGED || writer->store->turns)
            return ok;
        if (attempt == REFRESHES)
            return fail(error, "%s", error->message);
        if (!writer_refresh(writer, error))
            return false;
    }
}

// Brings the MemTables that trail up to date, and flushes those with more batches than Lance takes.
static bool review(Writer *writer, Error *error) {
    ShardSet *set = &writer->shards;
    for (size_t i = 0; i < set->all.count; i++) {
        OpenShard *shard = set->all.items[i];
        ShardId id = shard->writer.shard.id;
        FlushedSstable flushed;
        if (shard->writer.claim != CLAIM_HELD)
            continue;
        if (!shard_set_touch(set, id, error) || !shard_writer_catch_up(&shard->writer, error))
            return false;
        shard_set_recount(set, shard);
        if (shard->load[LOAD_BATCHES] >= writer->rules.max_batches &&
            !writer_flush_shard(writer, id, &flushed, error))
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
        ok = writer_flush_shard(writer, shares.items[i].id, &flushed, error);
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
