#include "memwal/sstable/sstable.h"
#include "memwal/writer/shard_writer.h"
#include "util/random.h"

enum {
    PUBLISH_ATTEMPTS = 10
};

// Readers pass over every generation up to the compaction mark, so never go back below it, even
// where the shard's directory was deleted and its count began again.
static uint64_t next_generation(const ShardWriter *writer, const Pb__ShardManifest *latest) {
    const uint64_t *mark = mem_wal_compacted_generation(&writer->target->index, writer->shard.id);
    uint64_t used = mark ? *mark : 0;
    for (size_t i = 0; i < latest->n_sstables; i++)
        used = size_max(used, latest->sstables[i]->generation);
    return size_max(latest->current_generation, size_min(used, INT64_MAX) + 1);
}

// A size of zero is recorded as absent, as Lance does.
static Pb__Sstable entry_of(Flushed *flushed) {
    Pb__Sstable entry = PB__SSTABLE__INIT;
    entry.has_generation = true;
    entry.generation = flushed->generation;
    entry.path = flushed->path.text;
    entry.in_memory_bytes = flushed->sizes.in_memory_bytes;
    entry.has_in_memory_bytes = entry.in_memory_bytes != 0;
    entry.physical_rows = flushed->sizes.physical_rows;
    entry.has_physical_rows = entry.physical_rows != 0;
    entry.primary_key_bytes = flushed->sizes.primary_key_bytes;
    entry.has_primary_key_bytes = entry.primary_key_bytes != 0;
    return entry;
}

static bool publish_entry(ShardWriter *writer, const ShardManifest *previous, Flushed *flushed,
                          Arena *arena, Error *error) {
    const Pb__ShardManifest *latest = previous->message;
    Pb__Sstable entry = entry_of(flushed);
    Pb__ShardManifest next = *latest;
    next.sstables = ARENA_ARRAY(arena, Pb__Sstable *, latest->n_sstables + 1);
    if (!next.sstables)
        return fail_no_memory(error);
    for (size_t i = 0; i < latest->n_sstables; i++)
        next.sstables[i] = latest->sstables[i];
    next.sstables[next.n_sstables++] = &entry;
    next.has_current_generation = next.has_replay_after = next.has_last_seen = true;
    next.current_generation = flushed->generation + 1;
    next.replay_after = writer->memtable.through;
    next.last_seen = size_max(next.last_seen, next.replay_after);
    return shard_writer_publish(writer, previous, &next, error);
}

// Only a compactor, or an earlier flush of ours that seemed to fail, can get in between unfenced.
static bool append_entry(ShardWriter *writer, ShardManifest latest, Flushed *flushed, Arena *arena,
                         Error *error) {
    uint64_t flushed_through = latest.message->replay_after;
    for (int attempt = 1; !publish_entry(writer, &latest, flushed, arena, error); attempt++) {
        if (error->kind != ERROR_TAKEN || attempt == PUBLISH_ATTEMPTS ||
            !shard_writer_confirm(writer, arena, &latest, error))
            return false;
        if (latest.message->replay_after != flushed_through ||
            next_generation(writer, latest.message) != flushed->generation)
            return fail(error, "%s: the shard's manifest moved on during the flush; flush again",
                        writer->store->uri);
    }
    return true;
}

static bool write_sstable(ShardWriter *writer, Flushed *flushed, Arena *arena, Error *error) {
    const Batch *batches = memtable_batches(&writer->memtable);
    size_t count = memtable_batch_count(&writer->memtable);
    uint32_t prefix;
    if (!random_fill(&prefix, sizeof prefix, error))
        return false;
    flushed->sizes = measure_batches(batches, count, size_rule_of(writer->target->index.details));
    flushed->path = sstable_directory_name(prefix, flushed->generation);
    const char *directory = sstable_directory_key(writer->shard, flushed->path.text, arena, error);
    return directory && sstable_write(writer->store, directory, batches->schema, batches, count,
                                      writer->target->data_file_version, error);
}

bool shard_writer_flush(ShardWriter *writer, Flushed *flushed, Error *error) {
    Arena arena = {0};
    ShardManifest latest;
    *flushed = (Flushed){.shard = writer->shard.id};
    bool ok = (!writer->end_in_doubt || shard_writer_catch_up(writer, error)) &&
              shard_writer_confirm(writer, &arena, &latest, error) &&
              shard_writer_catch_up(writer, error);
    if (ok && writer->memtable.row_count > 0) {
        flushed->generation = next_generation(writer, latest.message);
        ok = write_sstable(writer, flushed, &arena, error) &&
             append_entry(writer, latest, flushed, &arena, error);
    }
    arena_free(&arena);
    return ok;
}
