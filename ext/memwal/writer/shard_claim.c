#include "memwal/writer/shard_writer.h"
#include "util/limits.h"
#include "util/message.h"

#include <inttypes.h>

enum {
    CLAIM_ATTEMPTS = 16,
    SENTINEL_ATTEMPTS = 1024
};

static bool fail_in_shard(const ShardWriter *writer, Error *error) {
    return fail_within(error, "%s: shard %s", writer->store->uri,
                       shard_id_format(writer->shard.id).text);
}

void shard_writer_release(ShardWriter *writer) {
    writer->claim = CLAIM_NONE;
    memtable_reset(&writer->memtable, 0);
}

bool shard_writer_fail_fenced(const ShardWriter *writer, Error *error) {
    fail_as(error, ERROR_FENCED,
            "fenced by another writer (epoch %" PRIu64 "), which takes over the rows committed "
            "so far. To take the shard back, run SELECT lance_flush(" TABLE_PLACEHOLDER
            ", '%s') or open a new "
            "connection",
            writer->epoch, shard_id_format(writer->shard.id).text);
    return fail_in_shard(writer, error);
}

bool shard_writer_inspect(ShardWriter *writer, Arena *arena, ShardManifest *manifest,
                          Error *error) {
    return wal_read_unflushed(writer->store, writer->shard, &writer->target->schema->stored, arena,
                              manifest, &writer->memtable, error);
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
    return fail_in_shard(writer, error);
}

// Takes up the state that a manifest of our own epoch records.
static void follow(ShardWriter *writer, const Pb__ShardManifest *message, StoreInfo info) {
    watch_start(&writer->watch, shard_manifest_key(writer->shard, message->version).text,
                shard_manifest_key(writer->shard, message->version + 1).text, info);
    writer->version = message->version;
    writer->generation = message->current_generation;
    if (message->replay_after != writer->memtable.after)
        memtable_reset(&writer->memtable, message->replay_after);
    writer->last_position = size_max(writer->last_position, message->replay_after);
}

// Manifests never change, so if the last one that we saw has, the shard was made again and its
// epoch is ours only by chance.
static bool descends_from_known(ShardWriter *writer, const ShardManifest *latest, bool *descends,
                                Error *error) {
    StoreInfo info = latest->info;
    *descends = latest->version >= writer->version;
    if (latest->version > writer->version &&
        !store_stat(writer->store, writer->watch.key, &info, error))
        return error->kind == ERROR_ABSENT; // old manifests may be deleted
    *descends &= writer->watch.info.size == 0 || store_info_equal(writer->watch.info, info);
    return true;
}

// Usually it is the one that we know, which saves listing them all.
static bool read_latest(ShardWriter *writer, Arena *arena, ShardManifest *manifest, Error *error) {
    StoreRequest requests[WATCH_REQUESTS];
    StoreRequest *read = watch_ask(&writer->watch, requests);
    read->operation = STORE_READ;
    read->limit = LIMIT_MESSAGE_BYTES;
    store_run(writer->store, requests, WATCH_REQUESTS);
    *manifest = (ShardManifest){writer->shard, writer->version, NULL, read->info};
    if (watch_holds(&writer->watch, requests))
        manifest->message =
            shard_manifest_decode(buffer_bytes(&read->data), writer->version, arena, error);
    store_request_free(read);
    return manifest->message || shard_manifest_read(writer->store, writer->shard,
                                                    SHARD_MANIFEST_LATEST, arena, manifest, error);
}

bool shard_writer_confirm(ShardWriter *writer, Arena *arena, ShardManifest *manifest,
                          Error *error) {
    if (!read_latest(writer, arena, manifest, error))
        return false;
    uint64_t epoch = manifest->message ? manifest->message->writer_epoch : 0;
    if (epoch > writer->epoch) {
        shard_writer_release(writer);
        writer->claim = CLAIM_LOST;
        writer->epoch = epoch;
        return shard_writer_fail_fenced(writer, error);
    }
    bool ours = manifest->message && epoch == writer->epoch;
    if (ours && !descends_from_known(writer, manifest, &ours, error))
        return false;
    if (!ours) {
        shard_writer_release(writer);
        fail(error, "it was deleted or replaced after this connection claimed it");
        return fail_in_shard(writer, error);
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
    if (error->kind == ERROR_ABSENT && !shard_writer_still_ours(writer, &cause))
        *error = cause;
    return false;
}

// Lance starts its search at the hint, but gets by without it.
static void write_hint(ShardWriter *writer, uint64_t version) {
    Buffer text = {0};
    Rope hint = {0};
    Error ignored;
    buffer_printf(&text, "{\"version\":%" PRIu64 "}", version);
    rope_adopt(&hint, &text);
    ShardKey key = shard_hint_key(writer->shard);
    StoreRequest replace = {.operation = STORE_REPLACE, .key = key.text, .content = &hint};
    if (rope_check(&hint, &ignored))
        store_run(writer->store, &replace, 1);
    rope_free(&hint);
}

static bool check_highest(const StoreListing *listing, uint64_t version, Error *error) {
    for (size_t i = 0; i < listing->count; i++) {
        uint64_t listed;
        if (shard_manifest_name_parse(listing->entries[i].name, &listed) && listed > version)
            return fail_as(error, ERROR_TAKEN, "the shard's manifest is past version %" PRIu64,
                           version);
    }
    return true;
}

// A version's name is also free once it was deleted as old, if we stalled for that long. Its
// predecessor would have gone first, so while that is there, the new version is a true successor.
static bool check_succession(ShardWriter *writer, const ShardManifest *previous, StoreInfo *info,
                             Error *error) {
    ShardKey own = shard_manifest_key(writer->shard, previous->version + 1);
    ShardKey older = shard_manifest_key(writer->shard, previous->version);
    ShardKey directory = shard_manifest_directory_key(writer->shard);
    const StoreRequest list = {.operation = STORE_LIST, .key = directory.text};
    StoreRequest requests[] = {
        {.operation = STORE_STAT, .key = own.text},
        previous->message ? (StoreRequest){.operation = STORE_STAT, .key = older.text} : list,
    };
    store_run(writer->store, requests, COUNT_OF(requests));
    *info = requests[0].info; // without it, the watch fails and the manifest is read again
    StoreRequest *proof = &requests[1];
    if (previous->message) {
        if (proof->error.kind == ERROR_NONE && store_info_equal(proof->info, previous->info))
            return true;
        *proof = list;
        store_run(writer->store, proof, 1);
    }
    *error = proof->error;
    bool ok =
        error->kind == ERROR_NONE && check_highest(&proof->listing, previous->version + 1, error);
    store_request_free(proof);
    return ok;
}

bool shard_writer_publish(ShardWriter *writer, const ShardManifest *previous,
                          Pb__ShardManifest *next, Error *error) {
    next->has_version = true;
    next->version = previous->version + 1;
    Buffer encoded = {0};
    Rope content = {0};
    StoreInfo info;
    message_encode(&next->base, &encoded);
    rope_adopt(&content, &encoded);
    ShardKey key = shard_manifest_key(writer->shard, next->version);
    StoreRequest create = {.operation = STORE_CREATE, .key = key.text, .content = &content};
    bool ok = rope_check(&content, error) && store_run_all(writer->store, &create, 1, error) &&
              check_succession(writer, previous, &info, error);
    rope_free(&content);
    if (ok) {
        write_hint(writer, next->version);
        follow(writer, next, info);
    }
    return ok;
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
        next.current_generation = 1;
        next.shard_spec_id = writer->target->sharding.spec_id;
        next.has_shard_spec_id = next.shard_spec_id != 0;
    }
    next.has_writer_epoch = true;
    writer->epoch = ++next.writer_epoch;
    writer->last_position = writer->memtable.through;
    return shard_writer_publish(writer, latest, &next, error);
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
            return fail_in_shard(writer, error);
        }
    }
    return true;
}

// A Lance writer looks at the manifest only when it finds its next position taken, so take it.
// Whatever it appends before the sentinel lands is acknowledged, and is replayed.
static bool fence_predecessor(ShardWriter *writer, Error *error) {
    Rope sentinel = {0};
    bool ok = wal_encode(NULL, writer->epoch, &sentinel, error);
    for (int attempt = 1; ok; attempt++) {
        ShardKey key = wal_entry_key(writer->shard, writer->last_position + 1);
        StoreRequest create = {.operation = STORE_CREATE, .key = key.text, .content = &sentinel};
        if (store_run_all(writer->store, &create, 1, error))
            break;
        // The epoch is checked after the listing, so that we never step over a successor's fence.
        ok = error->kind == ERROR_TAKEN && attempt < SENTINEL_ATTEMPTS;
        ok = ok && wal_find_end(writer->store, writer->shard, &writer->last_position, error) &&
             shard_writer_still_ours(writer, error);
    }
    rope_free(&sentinel);
    if (ok && writer->memtable.through == writer->last_position++)
        writer->memtable.through++;
    return ok;
}

bool shard_writer_claim(ShardWriter *writer, ShardManifest manifest, Error *error) {
    Arena arena = {0};
    bool ok = raise_epoch(writer, manifest, &arena, error) &&
              (writer->epoch == 1 || fence_predecessor(writer, error)) &&
              shard_writer_catch_up(writer, error);
    arena_free(&arena);
    if (!ok)
        return false;
    writer->claim = CLAIM_HELD;
    writer->end_in_doubt = false;
    writer->durable_through = writer->memtable.after;
    return true;
}

bool shard_writer_catch_up(ShardWriter *writer, Error *error) {
    if (writer->end_in_doubt) {
        // Listed before the epoch is checked, as for the sentinel.
        uint64_t last = writer->last_position;
        if (!wal_find_end(writer->store, writer->shard, &last, error) ||
            !shard_writer_still_ours(writer, error))
            return false;
        writer->last_position = size_max(writer->last_position, last);
        writer->end_in_doubt = false;
    }
    Replay replay = {writer->store, writer->shard, &writer->target->schema->stored, writer->epoch,
                     writer->generation};
    return wal_replay(&replay, writer->last_position, &writer->memtable, error) ||
           shard_writer_blame_successor(writer, error);
}
