// Follows a shard's manifests, and notices when the shard is no longer ours.
#include "memwal/writer/shard/shard_writer.h"

#include <inttypes.h>

bool shard_writer_fail_within(const ShardWriter *writer, Error *error) {
    return fail_within(error, "%s: shard %s", writer->store->uri,
                       shard_id_format(writer->shard.id).text);
}

bool shard_writer_fail_fenced(const ShardWriter *writer, Error *error) {
    fail_as(error, ERROR_CLAIM_LOST,
            "fenced by another writer (epoch %" PRIu64 "), which takes over the rows committed so "
            "far",
            writer->epoch);
    error_set_subject(error, shard_id_format(writer->shard.id).text);
    return shard_writer_fail_within(writer, error);
}

void shard_writer_release(ShardWriter *writer) {
    writer->claim = CLAIM_NONE;
    memtable_reset(&writer->memtable, 0);
}

bool shard_writer_check_claimable(const ShardWriter *writer, const ShardManifest *manifest,
                                  Error *error) {
    const Pb__ShardManifest *message = manifest->message;
    if (!message && writer->must_exist)
        fail(error, "no such shard, and the table is unsharded, so a new one would split its keys");
    else if (message && message->status == SHARD_SEALED)
        fail(error, "it is SEALED, which means that the table is being dropped");
    else if (message && message->status != SHARD_ACTIVE)
        fail(error, "unsupported status %" PRId32, message->status);
    else if (message && (message->version | message->writer_epoch | message->replay_after |
                         message->current_generation) > INT64_MAX)
        fail(error, "damaged: a counter in its manifest is implausibly large");
    else
        return true;
    return shard_writer_fail_within(writer, error);
}

static void follow_flush(ShardWriter *writer, const Pb__ShardManifest *message) {
    writer->generation = message->current_generation;
    memtable_reset(&writer->memtable, message->replay_after);
    if (message->replay_after >= writer->last_position)
        writer->tag =
            entry_tag_first(writer->beside_old_lance, writer->generation, &writer->memtable);
    else
        entry_tag_raise(&writer->tag, writer->generation);
    writer->last_position = size_max(writer->last_position, message->replay_after);
}

// Takes up the state that a manifest of our own epoch records.
static void follow(ShardWriter *writer, const Pb__ShardManifest *message, StoreInfo info) {
    writer->watch = (ShardWatch){message->version, info};
    if (message->replay_after != writer->memtable.after ||
        message->current_generation != writer->generation)
        follow_flush(writer, message);
}

bool shard_writer_confirm(ShardWriter *writer, Arena *arena, ShardManifest *manifest,
                          Error *error) {
    Lineage lineage;
    if (!shard_watch_latest(writer->store, writer->shard, writer->watch, arena, manifest, &lineage,
                            error))
        return false;
    uint64_t epoch = manifest->message ? manifest->message->writer_epoch : 0;
    if (epoch > writer->epoch) {
        shard_writer_release(writer);
        writer->claim = CLAIM_LOST;
        writer->epoch = epoch;
        return shard_writer_fail_fenced(writer, error);
    }
    // In a shard that was made again, the epoch is ours only by chance.
    if (!manifest->message || epoch < writer->epoch || lineage == LINEAGE_REPLACED) {
        shard_writer_release(writer);
        fail(error, "it was deleted or replaced after this connection claimed it");
        return shard_writer_fail_within(writer, error);
    }
    if (!shard_writer_check_claimable(writer, manifest, error)) {
        shard_writer_release(writer);
        return false;
    }
    follow(writer, manifest->message, manifest->info);
    return true;
}

bool shard_writer_still_ours(ShardWriter *writer, Error *error) {
    Arena arena = {0};
    ShardManifest manifest;
    bool ok = shard_writer_confirm(writer, &arena, &manifest, error);
    arena_free(&arena);
    return ok;
}

bool shard_writer_blame_successor(ShardWriter *writer, Error *error) {
    Error cause;
    if ((error->kind == ERROR_ABSENT || error->kind == ERROR_FENCED) &&
        !shard_writer_still_ours(writer, &cause))
        *error = cause;
    return false;
}

bool shard_writer_publish(ShardWriter *writer, const ShardManifest *previous,
                          Pb__ShardManifest *next, Publication *outcome, Error *error) {
    if (!shard_manifest_publish(writer->store, previous, next, outcome, error))
        return false;
    follow(writer, next, outcome->info);
    return true;
}
