// Takes a shard over: raises its epoch, fences the previous writer and replays the WAL.
#include "memwal/wal/end.h"
#include "memwal/wal/entry.h"
#include "memwal/wal/replay.h"
#include "memwal/writer/shard/shard_writer.h"

enum {
    CLAIM_ATTEMPTS = 16,
    FENCE_ATTEMPTS = 1024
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
    memtable_reset(&writer->memtable, 0);
    writer->memtable = tail->rows;
    tail->rows = (MemTable){0};
    writer->last_position = tail->end;
    writer->generation = tail->manifest.message ? tail->manifest.message->current_generation
                                                : shard_writer_first_generation(writer);
    writer->end_in_doubt = false;
    return true;
}

static bool publish_claim(ShardWriter *writer, const ShardManifest *latest, Error *error) {
    Pb__Uuid id = PB__UUID__INIT;
    Pb__ShardManifest next = PB__SHARD_MANIFEST__INIT;
    if (latest->message) {
        next = *latest->message;
    } else {
        id.has_uuid = true;
        id.uuid = (ProtobufCBinaryData){sizeof writer->shard.id.bytes, writer->shard.id.bytes};
        next.shard_id = &id;
        next.has_current_generation = true;
        next.current_generation = shard_writer_first_generation(writer);
        next.shard_spec_id = writer->rules->sharding.spec_id;
        next.has_shard_spec_id = next.shard_spec_id != 0;
    }
    next.has_writer_epoch = true;
    writer->epoch = ++next.writer_epoch;
    return shard_writer_publish(writer, latest, &next, &(Publication){0}, error);
}

static bool raise_epoch(ShardWriter *writer, ShardManifest manifest, Arena *arena, Error *error) {
    for (int attempt = 1; !publish_claim(writer, &manifest, error); attempt++) {
        if (error->kind != ERROR_TAKEN || attempt == CLAIM_ATTEMPTS ||
            !shard_manifest_read(writer->store, writer->shard, SHARD_MANIFEST_LATEST, arena,
                                 &manifest, error) ||
            !shard_writer_check_claimable(writer, &manifest, error))
            return false;
        if (manifest.message && manifest.message->writer_epoch >= writer->epoch) {
            fail_as(error, ERROR_FENCED,
                    "fenced by another writer that claimed it at the same moment. To take the "
                    "shard from that writer, try again");
            return shard_writer_fail_within(writer, error);
        }
    }
    return true;
}

// The epoch is checked after the listing, so that we never step over a successor's fence.
static bool list_to_end(ShardWriter *writer, Error *error) {
    uint64_t last = writer->last_position;
    if (!wal_find_end(writer->store, writer->shard, &last, error))
        return shard_writer_blame_successor(writer, error);
    if (!shard_writer_still_ours(writer, error))
        return false;
    writer->last_position = size_max(writer->last_position, last);
    writer->end_in_doubt = false;
    return true;
}

// A Lance writer looks at the manifest only when it finds its next position taken, so take it.
// Whatever it appends before the fence lands is acknowledged, and is replayed.
static bool fence_predecessor(ShardWriter *writer, Error *error) {
    Rope fence = {0};
    bool ok = wal_fence_encode(writer->epoch, &fence, error);
    for (int attempt = 1; ok; attempt++) {
        ShardKey key = wal_entry_key(writer->shard, writer->last_position + 1);
        StoreRequest create = {.operation = STORE_CREATE, .key = key.text, .content = &fence};
        if (store_run_all(writer->store, &create, 1, error))
            break;
        ok = error->kind == ERROR_TAKEN && attempt < FENCE_ATTEMPTS && list_to_end(writer, error);
    }
    rope_free(&fence);
    if (ok && writer->memtable.through == writer->last_position++)
        writer->memtable.through++;
    return ok;
}

bool shard_writer_claim(ShardWriter *writer, ShardManifest manifest, Error *error) {
    Arena arena = {0};
    bool ok = raise_epoch(writer, manifest, &arena, error) &&
              (writer->epoch == 1 || fence_predecessor(writer, error)) &&
              shard_writer_catch_up(writer, error) &&
              old_lance_writes(writer->store, &manifest, &writer->memtable,
                               &writer->beside_old_lance, error);
    arena_free(&arena);
    if (!ok)
        return false;
    writer->claim = CLAIM_HELD;
    writer->tag = entry_tag_first(writer->beside_old_lance, writer->generation, &writer->memtable);
    writer->durable_through = writer->memtable.after;
    return true;
}

bool shard_writer_find_end(ShardWriter *writer, Error *error) {
    return !writer->end_in_doubt || list_to_end(writer, error);
}

bool shard_writer_catch_up(ShardWriter *writer, Error *error) {
    if (!shard_writer_find_end(writer, error))
        return false;
    Replay replay = {writer->store, writer->shard,      &writer->rules->schema->stored,
                     writer->epoch, writer->generation, .base = &writer->rules->snapshot->manifest};
    return wal_replay(&replay, writer->last_position, &writer->memtable, error) ||
           shard_writer_blame_successor(writer, error);
}
