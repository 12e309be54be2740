// Turns a MemTable into an SSTable in four steps: freeze, build, upload and publish.
#include "memwal/writer/shard/shard_writer.h"
#include "memwal/writer/shard/upload.h"
#include "util/random.h"

enum {
    PUBLISH_ATTEMPTS = 10
};

typedef struct {
    ShardWriter *writer;
    ShardManifest latest;
    FlushedSstable *sstable;
    Upload upload; // its directory is NULL if there is nothing to flush
    Publication publication;
    Arena memory;
} ShardFlush;

// Readers pass over every generation up to the compaction mark, so never go back below it, even
// where the shard's directory was deleted and its count began again.
static uint64_t next_generation(const ShardFlush *flush) {
    const Pb__ShardManifest *latest = flush->latest.message;
    uint64_t next =
        size_max(latest->current_generation, shard_writer_first_generation(flush->writer));
    for (size_t i = 0; i < latest->n_sstables; i++)
        next = size_max(next, size_min(latest->sstables[i]->generation, INT64_MAX) + 1);
    return next;
}

// Decides which rows the SSTable holds, and what it is called.
static bool freeze(ShardFlush *flush, Error *error) {
    ShardWriter *writer = flush->writer;
    const MemTable *rows = &writer->memtable;
    uint32_t prefix;
    if (!shard_writer_find_end(writer, error) ||
        !shard_writer_confirm(writer, &flush->memory, &flush->latest, error) ||
        !shard_writer_catch_up(writer, error))
        return false;
    if (rows->row_count == 0)
        return true;
    if (!random_fill(&prefix, sizeof prefix, error))
        return false;
    FlushedSstable *sstable = flush->sstable;
    sstable->generation = next_generation(flush);
    sstable->path = sstable_directory_name(prefix, sstable->generation);
    sstable->sizes = measure_batches(rows->batches.items, rows->batches.count,
                                     size_rule_of(writer->rules->index.details));
    flush->upload.directory =
        sstable_directory_key(writer->shard, sstable->path.text, &flush->memory, error);
    return flush->upload.directory != NULL;
}

// Lance's next claim looks for the end of the WAL from the entry at the cursor.
static bool start_cursor_sync(ShardFlush *flush, Error *error) {
    const ShardWriter *writer = flush->writer;
    uint64_t cursor = writer->memtable.through;
    return !writer->store->traits.needs_sync || writer->durable_through >= cursor ||
           upload_start_sync(&flush->upload, wal_entry_key(writer->shard, cursor).text, error);
}

static bool build(ShardFlush *flush, Error *error) {
    const WriteRules *rules = flush->writer->rules;
    const MemTable *rows = &flush->writer->memtable;
    Schema schema = rules->schema->stored;
    return (!flush->writer->beside_old_lance || old_lance_note(&schema, &flush->memory, error)) &&
           sstable_build(rules->snapshot, &schema, rows->batches.items, rows->batches.count,
                         upload_early_files(&flush->upload), &flush->upload.files, error);
}

// A file that is missing may have been vacuumed after a successor took the shard.
static bool write_files(ShardFlush *flush, Error *error) {
    return (start_cursor_sync(flush, error) && build(flush, error) &&
            upload_finish(&flush->upload, error)) ||
           shard_writer_blame_successor(flush->writer, error);
}

// A size of zero is recorded as absent, as Lance does.
static Pb__Sstable entry_of(FlushedSstable *sstable) {
    Pb__Sstable entry = PB__SSTABLE__INIT;
    entry.has_generation = true;
    entry.generation = sstable->generation;
    entry.path = sstable->path.text;
    entry.in_memory_bytes = sstable->sizes.in_memory_bytes;
    entry.has_in_memory_bytes = entry.in_memory_bytes != 0;
    entry.physical_rows = sstable->sizes.physical_rows;
    entry.has_physical_rows = entry.physical_rows != 0;
    entry.primary_key_bytes = sstable->sizes.primary_key_bytes;
    entry.has_primary_key_bytes = entry.primary_key_bytes != 0;
    return entry;
}

static bool publish_once(ShardFlush *flush, Error *error) {
    const Pb__ShardManifest *latest = flush->latest.message;
    Pb__Sstable entry = entry_of(flush->sstable);
    Pb__ShardManifest next = *latest;
    next.sstables = ARENA_ARRAY(&flush->memory, Pb__Sstable *, latest->n_sstables + 1);
    if (!next.sstables)
        return fail_no_memory(error);
    for (size_t i = 0; i < latest->n_sstables; i++)
        next.sstables[i] = latest->sstables[i];
    next.sstables[next.n_sstables++] = &entry;
    next.has_current_generation = next.has_replay_after = next.has_last_seen = true;
    next.current_generation = entry.generation + 1;
    next.replay_after = flush->writer->memtable.through;
    next.last_seen = size_max(next.last_seen, next.replay_after);
    return shard_writer_publish(flush->writer, &flush->latest, &next, &flush->publication, error);
}

// Only a vacuum, or an earlier flush of ours that seemed to fail, can get in between unfenced.
static bool publish(ShardFlush *flush, Error *error) {
    uint64_t cursor = flush->latest.message->replay_after;
    for (int attempt = 1; !publish_once(flush, error); attempt++) {
        if (error->kind != ERROR_TAKEN || attempt == PUBLISH_ATTEMPTS ||
            !shard_writer_confirm(flush->writer, &flush->memory, &flush->latest, error))
            return false;
        if (flush->latest.message->replay_after != cursor ||
            next_generation(flush) != flush->sstable->generation)
            return fail(error, "%s: the shard's manifest moved on during the flush; flush again",
                        flush->writer->store->uri);
    }
    return true;
}

// A manifest that may exist may also turn up later, and then an entry that names the SSTable's
// generation would be skipped. The next generation is right either way.
static void clean_up_after_failure(ShardFlush *flush) {
    ShardWriter *writer = flush->writer;
    if (!flush->publication.may_exist)
        upload_discard(&flush->upload);
    else
        entry_tag_raise(&writer->tag, flush->sstable->generation + 1);
}

bool shard_writer_flush(ShardWriter *writer, FlushedSstable *flushed, Error *error) {
    ShardFlush flush = {.writer = writer, .sstable = flushed, .upload.store = writer->store};
    *flushed = (FlushedSstable){.shard = writer->shard.id};
    bool ok = freeze(&flush, error);
    if (ok && flush.upload.directory) {
        ok = write_files(&flush, error) && publish(&flush, error);
        if (!ok)
            clean_up_after_failure(&flush);
    }
    upload_free(&flush.upload);
    arena_free(&flush.memory);
    return ok;
}

bool shard_writer_pass_mark(ShardWriter *writer, Error *error) {
    uint64_t first = shard_writer_first_generation(writer);
    FlushedSstable flushed;
    bool is_at_risk =
        writer->generation < first ||
        entry_tag_needs_flush(writer->beside_old_lance, writer->generation, &writer->memtable);
    if (is_at_risk && !shard_writer_flush(writer, &flushed, error))
        return false;
    if (writer->generation >= first)
        return true;
    Arena arena = {0};
    ShardManifest latest;
    bool ok = shard_writer_confirm(writer, &arena, &latest, error);
    if (ok && writer->generation < first) {
        Pb__ShardManifest next = *latest.message;
        next.has_current_generation = true;
        next.current_generation = first;
        ok = shard_writer_publish(writer, &latest, &next, &(Publication){0}, error);
    }
    arena_free(&arena);
    return ok;
}
