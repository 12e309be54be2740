// Joins the writers of a shared epoch. Any other shard it takes over: it raises the epoch, fences
// the previous writer and replays the WAL.
#include "memwal/writer/shard/shard_writer.h"

#include "memwal/backup/earlier.h"
#include "memwal/shard/backlog.h"

enum {
    CLAIM_ATTEMPTS = 64
};

// A clone has its source's compaction marks but not its shards. Readers pass over every generation
// up to a mark, so a new shard starts above it.
uint64_t shard_writer_first_generation(const ShardWriter *writer) {
    const uint64_t *mark = mem_wal_compacted_generation(&writer->rules->index, writer->shard.id);
    return mark ? size_min(*mark, INT64_MAX) + 1 : 1;
}

bool shard_writer_inspect(ShardWriter *writer, WalTail *tail, Error *error) {
    tail->base = &writer->rules->snapshot->manifest;
    if (!wal_tail_read(tail, writer->store, writer->shard, &writer->rules->schema->stored, error))
        return false;
    const Pb__ShardManifest *found = tail->manifest.message;
    if ((!found || shard_is_untouched_backup(found)) &&
        !backup_check_finished(writer->store, error))
        return false;
    memtable_reset(&writer->memtable, 0);
    writer->memtable = tail->rows;
    tail->rows = (MemTable){0};
    writer->last_position = tail->end;
    writer->entered_at = UINT64_MAX;
    writer->flushed_rows_end = writer->memtable.after;
    writer->generation = tail->manifest.message ? tail->manifest.message->current_generation
                                                : shard_writer_first_generation(writer);
    writer->end_in_doubt = false;
    return true;
}

static bool publish_claim(ShardWriter *writer, const ShardManifest *latest, Error *error) {
    Pb__Uuid id = shard_id_to_message(&writer->shard.id);
    Pb__ShardManifest next = PB__SHARD_MANIFEST__INIT;
    if (latest->message) {
        next = *latest->message;
    } else {
        next.shard_id = &id;
        next.has_current_generation = true;
        next.current_generation = shard_writer_first_generation(writer);
        next.shard_spec_id = writer->rules->sharding.spec_id;
        next.has_shard_spec_id = next.shard_spec_id != 0;
    }
    next.has_writer_epoch = next.has_shared_epoch = true;
    next.has_is_joined = next.is_joined = next.has_flushed_tokens = false;
    next.flushed_tokens.len = 0;
    writer->epoch = next.shared_epoch = ++next.writer_epoch;
    writer->is_joined = false;
    if (!mem_wal_directory_has_id(&writer->shard.directory))
        old_lance_note(&next, writer->beside_old_lance);
    return shard_writer_publish(writer, latest, &next, &(Publication){0}, error);
}

// A Lance writer looks at the manifest only when it finds its next position taken, so take it.
// Whatever it appends before the fence lands is acknowledged, and is replayed.
static bool take_over(ShardWriter *writer, const ShardManifest *latest, Error *error) {
    return publish_claim(writer, latest, error) &&
           (writer->epoch == 1 || shard_writer_put_fence(writer, error));
}

// A writer that is alone flushes without a cut, so the first to join says so in the manifest. It
// also sees to the fence, since the one that claimed may have died before that.
static bool join(ShardWriter *writer, const ShardManifest *latest, Error *error) {
    Pb__ShardManifest next = *latest->message;
    writer->epoch = next.writer_epoch;
    shard_writer_follow(writer, &next, latest->info);
    if (next.is_joined)
        return true;
    next.has_is_joined = next.is_joined = true;
    return (writer->epoch == 1 || writer->memtable.last_epoch == writer->epoch ||
            shard_writer_put_fence(writer, error)) &&
           shard_writer_publish(writer, latest, &next, &(Publication){0}, error);
}

// The generation is raised past a clone's mark only by a writer that is alone.
static bool can_join(const ShardWriter *writer, const ShardManifest *manifest) {
    return manifest_is_shared(manifest->message) &&
           manifest->message->current_generation >= shard_writer_first_generation(writer);
}

static bool enter(ShardWriter *writer, ShardManifest manifest, Arena *arena, Error *error) {
    for (int attempt = 1;; attempt++) {
        uint64_t met = manifest.message ? manifest.message->writer_epoch : 0;
        if (!old_lance_writes(writer->store, &manifest, &writer->memtable,
                              &writer->beside_old_lance, error))
            return false;
        if ((can_join(writer, &manifest) ? join : take_over)(writer, &manifest, error))
            return true;
        if (error->kind != ERROR_TAKEN || attempt == CLAIM_ATTEMPTS ||
            !shard_manifest_read(writer->store, writer->shard, SHARD_MANIFEST_LATEST, arena,
                                 &manifest, error) ||
            !shard_writer_check_claimable(writer, &manifest, error))
            return false;
        if (manifest.message && manifest.message->writer_epoch > met &&
            !manifest_is_shared(manifest.message)) {
            fail_as(error, ERROR_FENCED,
                    "fenced by another writer that claimed it at the same moment. To take the "
                    "shard from that writer, try again");
            return shard_writer_fail_within(writer, error);
        }
    }
}

bool shard_writer_claim(ShardWriter *writer, ShardManifest manifest, Error *error) {
    Arena arena = {0};
    bool ok = enter(writer, manifest, &arena, error) && shard_writer_catch_up(writer, error);
    arena_free(&arena);
    if (!ok)
        return false;
    writer->claim = CLAIM_HELD;
    writer->entered_at = writer->last_position;
    writer->durable_through = writer->memtable.after;
    return true;
}
