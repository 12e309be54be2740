// Follows a shard's manifests, and notices when the shard is no longer ours.
#include "memwal/writer/shard/shard_writer.h"
#include "memwal/writer/shard/tokens.h"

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

bool shard_writer_fail_overtaken(const ShardWriter *writer, uint64_t position, ErrorKind kind,
                                 Error *error) {
    fail_as(error, kind,
            "other writers flushed past position %" PRIu64 " while this one was writing there",
            position);
    return shard_writer_fail_within(writer, error);
}

void shard_writer_release(ShardWriter *writer) {
    writer->claim = CLAIM_NONE;
    writer->is_joined = writer->has_company = false;
    writer->least_tag = writer->durable_version = 0;
    writer->unconfirmed = (EntryNote){0};
    memtable_reset(&writer->memtable, 0);
}

bool shard_writer_check_claimable(const ShardWriter *writer, const ShardManifest *manifest,
                                  Error *error) {
    const Pb__ShardManifest *message = manifest->message;
    if (!message && writer->must_exist)
        fail(error, "no such shard, and the table is unsharded, so a new one would split its keys");
    else if (message && message->status == SHARD_SEALED && !writer->may_be_sealed)
        fail(error,
             "it is SEALED, which means that the table is being dropped or its MemWAL turned off");
    else if (message && message->status != SHARD_ACTIVE && message->status != SHARD_SEALED)
        fail(error, "unsupported status %" PRId32, message->status);
    else if (message && (message->version | message->writer_epoch | message->replay_after |
                         message->current_generation) > INT64_MAX)
        fail(error, "damaged: a counter in its manifest is implausibly large");
    else
        return true;
    return shard_writer_fail_within(writer, error);
}

void shard_writer_follow(ShardWriter *writer, const Pb__ShardManifest *message, StoreInfo info) {
    writer->watch = (ShardWatch){message->version, info};
    // A program that rewrote the manifest without our fields may have hidden that someone joined.
    writer->is_joined |= !manifest_is_shared(message) || message->is_joined;
    writer->flushed_rows_end = flushed_rows_end(message, writer->entered_at);
    if (message->replay_after == writer->memtable.after &&
        message->current_generation == writer->generation)
        return;
    writer->generation = message->current_generation;
    writer->last_position = size_max(writer->last_position, message->replay_after);
    memtable_reset(&writer->memtable, message->replay_after);
}

// One epoch outlives a stall, a flush and a vacuum, so a free position proves nothing. If the
// cursor has passed our entry, only the token that the flush recorded says whether it was the one
// that lay there.
static bool confirm_entry(ShardWriter *writer, const Pb__ShardManifest *message, Error *error) {
    EntryNote own = writer->unconfirmed;
    writer->unconfirmed = (EntryNote){0};
    if (!own.position || own.position > message->replay_after)
        return true;
    uint64_t token = flushed_token(message, own.position);
    if (token == own.token)
        return true;
    writer->wrote_ghost = token != 0;
    return shard_writer_fail_overtaken(writer, own.position, token ? ERROR_CONFLICT : ERROR_FAILED,
                                       error);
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
    shard_writer_follow(writer, manifest->message, manifest->info);
    return confirm_entry(writer, manifest->message, error);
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
    shard_writer_follow(writer, next, outcome->info);
    writer->durable_version = next->version;
    return true;
}
