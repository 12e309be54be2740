// Turns a MemTable into an SSTable in four steps: freeze, build, upload and publish.
#include "format/lance_file/write/data_file.h"
#include "memwal/writer/shard/shard_writer.h"
#include "memwal/writer/shard/tokens.h"
#include "memwal/writer/shard/upload.h"
#include "util/random.h"

enum {
    PUBLISH_ATTEMPTS = 10,
    MOST_SYNCS_FOR_COMMIT = 100
};

typedef struct {
    ShardWriter *writer;
    ShardManifest latest;
    FlushedSstable *sstable;
    uint64_t through;   // the entries that it takes
    size_t batch_count; // and their batches
    bool is_overtaken;  // by a writer that joined, or flushed
    Upload upload;      // its directory is NULL if there is nothing to flush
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

// Lance skips an entry that names a flushed generation. Where others may be appending, the SSTable
// therefore ends before an entry that names a later one, as all behind that do. It takes only one
// generation, or the names would run ahead until Lance refuses them.
static bool find_boundary(ShardFlush *flush) {
    const MemTable *rows = &flush->writer->memtable;
    flush->through = rows->through;
    flush->batch_count = rows->batches.count;
    if (!flush->writer->is_joined || rows->has_untagged_rows || rows->row_count == 0)
        return true;
    uint64_t generation = next_generation(flush);
    for (size_t i = 1; i < rows->notes.count; i++) {
        const EntryNote *note = &rows->notes.items[i];
        if (note[-1].batch_end > 0 && note->generation > generation) {
            flush->through = note->position - !note->is_cut;
            flush->batch_count = note[-1].batch_end;
            return true;
        }
    }
    return false;
}

// Leaves the MemTable as the manifest in `latest` has it.
static bool read_shard(ShardFlush *flush, Error *error) {
    ShardWriter *writer = flush->writer;
    for (bool has_end = false;;) {
        if (!shard_writer_confirm(writer, &flush->memory, &flush->latest, error))
            return false;
        has_end |= !writer->is_joined && !writer->end_in_doubt;
        if (!(has_end ? shard_writer_catch_up : shard_writer_reach_end)(writer, error))
            return false;
        if (writer->watch.version == flush->latest.version)
            return true;
        has_end = false;
    }
}

// Decides which rows the SSTable holds, and what it is called.
static bool freeze(ShardFlush *flush, Error *error) {
    ShardWriter *writer = flush->writer;
    const MemTable *rows = &writer->memtable;
    uint32_t prefix;
    for (;;) {
        if (!read_shard(flush, error))
            return false;
        if (find_boundary(flush))
            break;
        if (!shard_writer_put_cut(writer, next_generation(flush), error))
            return false;
    }
    if (rows->row_count == 0)
        return true;
    // Another writer may have filled a column that these rules do not have.
    if (rows->highest_base_version > snapshot_version(writer->rules->snapshot))
        return fail_as(error, ERROR_SCHEMA_CHANGED, "%s: the table changed during the flush",
                       writer->store->uri);
    if (!random_fill(&prefix, sizeof prefix, error))
        return false;
    FlushedSstable *sstable = flush->sstable;
    sstable->generation = next_generation(flush);
    sstable->path = sstable_directory_name(prefix, sstable->generation);
    sstable->sizes = measure_batches(rows->batches.items, flush->batch_count,
                                     size_rule_of(writer->rules->index.details));
    flush->upload.directory =
        sstable_directory_key(writer->shard, sstable->path.text, &flush->memory, error);
    return flush->upload.directory != NULL;
}

// Lance's next claim looks for the end of the WAL from the entry at the cursor.
static bool start_cursor_sync(ShardFlush *flush, Error *error) {
    const ShardWriter *writer = flush->writer;
    uint64_t cursor = flush->through;
    return !writer->store->traits.needs_sync || writer->durable_through >= cursor ||
           upload_start_sync(&flush->upload, wal_entry_key(writer->shard, cursor).text, error);
}

static bool build(ShardFlush *flush, Error *error) {
    const WriteRules *rules = flush->writer->rules;
    const MemTable *rows = &flush->writer->memtable;
    return sstable_build(rules->snapshot, &rules->schema->stored, rows->batches.items,
                         flush->batch_count, upload_early_files(&flush->upload),
                         &flush->upload.files, error);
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
    next.replay_after = flush->through;
    next.last_seen = size_max(next.last_seen, next.replay_after);
    if (flush->writer->is_joined &&
        !flushed_tokens_write(&next, latest, &flush->writer->memtable, &flush->memory, error))
        return false;
    return shard_writer_publish(flush->writer, &flush->latest, &next, &flush->publication, error);
}

// A vacuum may get in between, and does no harm. Another flush has done the work, and a writer that
// has joined may have named this generation behind our rows.
static bool publish(ShardFlush *flush, Error *error) {
    uint64_t cursor = flush->latest.message->replay_after;
    bool was_joined = flush->writer->is_joined;
    for (int attempt = 1; !publish_once(flush, error); attempt++) {
        if (error->kind != ERROR_TAKEN || attempt == PUBLISH_ATTEMPTS ||
            !shard_writer_confirm(flush->writer, &flush->memory, &flush->latest, error))
            return false;
        flush->is_overtaken = flush->latest.message->replay_after != cursor ||
                              next_generation(flush) != flush->sstable->generation ||
                              flush->writer->is_joined != was_joined;
        if (flush->is_overtaken)
            return false;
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
        writer->least_tag = flush->sstable->generation + 1;
}

// A vacuum may have taken our files or the entry at the cursor, once another writer had flushed.
static bool was_overtaken(const ShardFlush *flush, const Error *error) {
    const ShardWriter *writer = flush->writer;
    return flush->is_overtaken || (error->kind == ERROR_ABSENT && writer->claim == CLAIM_HELD &&
                                   writer->generation > flush->sstable->generation);
}

bool shard_writer_flush(ShardWriter *writer, FlushedSstable *flushed, Error *error) {
    ShardFlush flush = {.writer = writer, .sstable = flushed, .upload.store = writer->store};
    *flushed = (FlushedSstable){.shard = writer->shard.id};
    bool ok = freeze(&flush, error);
    if (ok && flush.upload.directory) {
        ok = write_files(&flush, error) && publish(&flush, error);
        if (!ok)
            clean_up_after_failure(&flush);
        if (!ok && was_overtaken(&flush, error)) {
            flushed->generation = 0;
            ok = true;
        }
    }
    upload_free(&flush.upload);
    arena_free(&flush.memory);
    return ok;
}

static bool needs_flush(const ShardWriter *writer, bool sync) {
    const MemTable *rows = &writer->memtable;
    return rows->row_count > 0 &&
           (writer->generation < shard_writer_first_generation(writer) ||
            entry_tag_needs_flush(writer->beside_old_lance, writer->generation, rows) ||
            (sync && writer->store->traits.needs_sync &&
             rows->through > shard_writer_durable_through(writer) + MOST_SYNCS_FOR_COMMIT));
}

bool shard_writer_pass_mark(ShardWriter *writer, bool sync, Error *error) {
    uint64_t first = shard_writer_first_generation(writer), end = writer->last_position;
    FlushedSstable flushed;
    if (writer->is_joined && writer->generation < first) {
        shard_writer_release(writer);
        return fail_as(error, ERROR_CLAIM_LOST, "%s: a shard has to be claimed again",
                       writer->store->uri);
    }
    while (writer->memtable.after < end && needs_flush(writer, sync))
        if (!shard_writer_flush(writer, &flushed, error) || !shard_writer_catch_up(writer, error))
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

// Version 2.0 has the least room, since a null takes an item there.
static bool check_room(const MemTable *table, const Batch *rows, bool *has_room, Error *error) {
    size_t count = table->batches.count, fitting;
    BatchRange *ranges = malloc((count + 1) * sizeof *ranges);
    if (!ranges)
        return fail_no_memory(error);
    for (size_t i = 0; i <= count; i++) {
        const Batch *batch = i < count ? &table->batches.items[i] : rows;
        ranges[i] = (BatchRange){batch, 0, batch->row_count};
    }
    DataFileContent content = {rows->schema, ranges, count + 1, DATA_FILE_2_0};
    bool ok = data_file_rows_that_fit(&content, &fitting, error);
    *has_room = ok && fitting == table->row_count + rows->row_count;
    free(ranges);
    return ok;
}

bool shard_writer_make_room(ShardWriter *writer, const Batch *rows, ShardGuard *guard,
                            Error *error) {
    FlushedSstable flushed;
    if (!data_file_needs_one_step(rows->schema))
        return true;
    if (!shard_writer_reach_end(writer, error))
        return false;
    for (uint64_t end = writer->last_position;
         writer->memtable.row_count > 0 && writer->memtable.after < end;) {
        bool has_room;
        if (!check_room(&writer->memtable, rows, &has_room, error))
            return false;
        if (has_room)
            break;
        if ((guard && !shard_writer_check_unchanged(writer, guard, error)) ||
            !shard_writer_flush(writer, &flushed, error) || !shard_writer_catch_up(writer, error))
            return false;
    }
    return true;
}
