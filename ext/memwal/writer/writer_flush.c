#include "memwal/writer/writer.h"

typedef struct {
    uint64_t rows;
    uint64_t bytes;
    uint64_t batches;
} Load;

static Load load_of(const MemTable *table) {
    return (Load){table->row_count, table->byte_count, memtable_batch_count(table)};
}

static Load limits_of(const Writer *writer) {
    const WriterOptions *options = &writer->options;
    const Target *target = &writer->target;
    return (Load){options->max_memtable_rows ? options->max_memtable_rows : target->max_rows,
                  options->max_memtable_size ? options->max_memtable_size : target->max_bytes,
                  target->max_batches};
}

// The shard that adds most to a limit that all of them together have reached, or NULL.
static ShardWriter *find_excess(const Writer *writer) {
    Load limits = limits_of(writer), total = {0};
    for (size_t i = 0; i < writer_shard_count(writer); i++) {
        Load load = load_of(&writer_shard_at(writer, i)->memtable);
        total =
            (Load){total.rows + load.rows, total.bytes + load.bytes, total.batches + load.batches};
    }
    ShardWriter *largest = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < writer_shard_count(writer); i++) {
        Load load = load_of(&writer_shard_at(writer, i)->memtable);
        uint64_t share = total.bytes >= limits.bytes       ? load.bytes
                         : total.rows >= limits.rows       ? load.rows
                         : total.batches >= limits.batches ? load.batches
                                                           : 0;
        if (share > most) {
            most = share;
            largest = writer_shard_at(writer, i);
        }
    }
    return largest;
}

static bool flush_excess(Writer *writer, Error *error) {
    for (size_t i = 0; i < writer_shard_count(writer); i++) {
        ShardWriter *shard = writer_shard_at(writer, i);
        if (shard->claim == CLAIM_HELD && !shard_writer_catch_up(shard, error))
            return false;
    }
    for (ShardWriter *shard; (shard = find_excess(writer));) {
        Flushed flushed;
        if (!shard_writer_flush(shard, &flushed, error))
            return false;
    }
    return true;
}

bool writer_flush_excess(Writer *writer, Error *error) {
    writer->flush_owed = !flush_excess(writer, error);
    return !writer->flush_owed;
}

void writer_flush_after_commit(Writer *writer) {
    Error untold;
    writer->flush_owed = !flush_excess(writer, &untold);
}

typedef struct {
    Writer *writer;
    Buffer *entries;
    Error *first_error;
    bool ok;
} Flush;

static bool flush_held(Flush *flush, ShardWriter *shard, Error *error) {
    Flushed flushed;
    if (shard->claim == CLAIM_LOST)
        return shard_writer_fail_fenced(shard, error);
    if (!buffer_reserve(flush->entries, sizeof flushed))
        return fail_no_memory(error);
    if (!shard_writer_flush(shard, &flushed, error))
        return false;
    if (flushed.generation)
        buffer_append(flush->entries, &flushed, sizeof flushed);
    return true;
}

static bool fail_for_foreign_rows(const ShardWriter *shard, Error *error) {
    ShardIdText id = shard_id_format(shard->shard.id);
    return fail(
        error,
        "%s: this connection has claimed no shard, but another writer left unflushed rows "
        "in %s. To fence that writer and flush them, run SELECT lance_flush(" TABLE_PLACEHOLDER
        ", '%s'), "
        "or SELECT lance_flush(" TABLE_PLACEHOLDER ", 'all') for every such shard",
        shard->store->uri, id.text, id.text);
}

static bool flush_foreign(Flush *flush, ShardWriter *shard, Takeover takeover, Error *error) {
    Arena arena = {0};
    ShardManifest manifest;
    bool ok = shard_writer_inspect(shard, &arena, &manifest, error);
    if (ok && !manifest.message && takeover == TAKE_ONE)
        ok = fail(error, "%s has no shard %s", shard->store->uri,
                  shard_id_format(shard->shard.id).text);
    else if (ok && shard->memtable.row_count > 0 && takeover == TAKE_NONE)
        ok = fail_for_foreign_rows(shard, error);
    else if (ok && shard->memtable.row_count > 0)
        ok = shard_writer_check_claimable(shard, &manifest, error) &&
             shard_writer_claim(shard, manifest, error) && flush_held(flush, shard, error);
    arena_free(&arena);
    return ok;
}

static void flush_shard(Flush *flush, ShardId id, Takeover takeover) {
    Error error;
    ShardWriter *shard = writer_shard(flush->writer, id, &error);
    bool ok = shard && (shard->claim == CLAIM_NONE || flush_held(flush, shard, &error));
    bool foreign = ok && shard->claim == CLAIM_NONE;
    if (shard && shard->claim == CLAIM_LOST && takeover != TAKE_NONE) {
        shard_writer_release(shard);
        foreign = true;
    }
    if (foreign)
        ok = flush_foreign(flush, shard, takeover, &error);
    if (shard && shard->claim == CLAIM_NONE)
        shard_writer_release(shard);
    if (!ok && (flush->ok || error_ends_query(&error)))
        *flush->first_error = error;
    flush->ok &= ok;
}

static bool goes_on(const Flush *flush) {
    return flush->ok || !error_ends_query(flush->first_error);
}

static bool contains(const Buffer *shards, size_t count, ShardId id) {
    for (size_t i = 0; i < count; i++)
        if (shard_id_equal(BUFFER_ITEMS(shards, Shard)[i].id, id))
            return true;
    return false;
}

// With nothing claimed, the plain form looks at every shard, but only to say what it left alone.
static bool choose_shards(const Writer *writer, Takeover takeover, ShardId one, Buffer *shards,
                          Error *error) {
    if (takeover == TAKE_ONE)
        buffer_append(shards, &(Shard){writer->target.index.directory, one}, sizeof(Shard));
    else if ((takeover == TAKE_ALL || writer_shard_count(writer) == 0) &&
             !shard_list(writer->store, writer->target.index.directory, shards, error))
        return false;
    size_t named = BUFFER_COUNT(shards, Shard);
    for (size_t i = 0; i < writer_shard_count(writer); i++) {
        Shard ours = writer_shard_at(writer, i)->shard;
        if (!contains(shards, named, ours.id))
            buffer_append(shards, &ours, sizeof ours);
    }
    return buffer_check(shards, error);
}

bool writer_flush(Writer *writer, Takeover takeover, ShardId one, Buffer *entries, Error *error) {
    Buffer shards = {0};
    Flush flush = {writer, entries, error, true};
    writer_tidy(writer);
    bool ok = writer_verify(writer, NULL, 0, error) &&
              choose_shards(writer, takeover, one, &shards, error);
    for (size_t i = 0; ok && goes_on(&flush) && i < BUFFER_COUNT(&shards, Shard); i++) {
        ShardId id = BUFFER_ITEMS(&shards, Shard)[i].id;
        bool passed_over = takeover == TAKE_ONE && !shard_id_equal(id, one);
        flush_shard(&flush, id, passed_over ? TAKE_NONE : takeover);
    }
    buffer_free(&shards);
    writer_tidy(writer);
    return ok && flush.ok;
}
