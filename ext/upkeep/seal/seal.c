// The status SEALED keeps new writers out. One that is open already looks at the manifest only when
// its next position is taken, and then only at the epoch. So a seal raises that, and puts a fence.
#include "upkeep/seal/seal.h"

#include "memwal/shard/publish.h"
#include "memwal/shard/sharding.h"
#include "memwal/wal/entry.h"
#include "memwal/wal/tail.h"

enum {
    MANIFEST_ATTEMPTS = 64
};

static bool publish_seal(Store *store, const ShardManifest *latest, const MemWalIndex *index,
                         uint32_t spec_id, Error *error) {
    ShardId shard = latest->shard.id;
    Pb__Uuid id = shard_id_to_message(&shard);
    Pb__ShardManifest next = PB__SHARD_MANIFEST__INIT;
    if (latest->message) {
        next = *latest->message;
    } else {
        next.has_current_generation = true;
        next.shard_id = &id;
        next.current_generation = size_min(mem_wal_mark(index, shard), INT64_MAX) + 1;
        next.has_shard_spec_id = spec_id != 0;
        next.shard_spec_id = spec_id;
    }
    if (next.status != SHARD_ACTIVE)
        return fail(error, "%s/%s: another program has sealed the shard, as when it drops a table",
                    store->uri, shard_key(latest->shard).text);
    next.has_writer_epoch = next.has_status = next.has_sealed_by = true;
    next.writer_epoch++;
    next.status = SHARD_SEALED;
    next.sealed_by = our_seal();
    return shard_manifest_publish(store, latest, &next, &(Publication){0}, error);
}

// Each entry that comes first is a row that was acknowledged, and will be flushed.
static bool put_fence(Store *store, const WalTail *tail, Error *error) {
    Rope fence = {0};
    bool ok = wal_fence_encode(tail->manifest.message->writer_epoch, 0, &fence, error);
    for (uint64_t position = tail->end + 1; ok; position++) {
        ShardKey key = wal_entry_key(tail->manifest.shard, position);
        if (store_run_all(store, &(StoreRequest){STORE_CREATE, key.text, .content = &fence}, 1,
                          error))
            break;
        ok = error->kind == ERROR_TAKEN;
    }
    rope_free(&fence);
    return ok;
}

typedef struct {
    Store *store;
    const MemWalIndex *index;
    uint32_t spec_id;
} Sealing;

// A run that was killed may have left the seal without its fence. The first epoch has no
// predecessor to fence.
static bool seal(void *context, Shard shard, Error *error) {
    const Sealing *sealing = context;
    Store *store = sealing->store;
    WalTail tail = {0};
    bool ok;
    for (int attempt = 1; (ok = wal_tail_read(&tail, store, shard, NULL, error)); attempt++) {
        if (tail.manifest.message && shard_is_sealed_by_us(tail.manifest.message))
            break;
        ok = attempt < MANIFEST_ATTEMPTS
                 ? publish_seal(store, &tail.manifest, sealing->index, sealing->spec_id, error) ||
                       error->kind == ERROR_TAKEN
                 : fail(error, "%s/%s: other writers keep changing the shard; try again",
                        store->uri, shard_key(shard).text);
        if (!ok)
            break;
    }
    ok = ok && (tail.manifest.message->writer_epoch == 1 || put_fence(store, &tail, error));
    wal_tail_free(&tail);
    return ok;
}

static bool add_if_new(ShardList *shards, Shard shard, Error *error) {
    for (size_t i = 0; i < shards->count; i++)
        if (shard_id_equal(shards->items[i].id, shard.id))
            return true;
    return VECTOR_APPEND(shards, shard) || fail_no_memory(error);
}

// A handle of lancedb that has yet to write would make its shard, whatever the table says by then.
// Beside a shard with an id of pylance's choosing, a second one would split an unsharded table.
static bool add_unborn(ShardList *shards, MemWalDirectory directory, const Sharding *sharding,
                       Error *error) {
    bool ok = sharding->kind != SHARDING_UNSHARDED || shards->count ||
              add_if_new(shards, (Shard){directory, sharding_unsharded_id()}, error);
    for (uint32_t i = 0; ok && sharding->kind == SHARDING_BUCKET && i < sharding->bucket_count; i++)
        ok = add_if_new(shards, (Shard){directory, sharding_bucket_id(i)}, error);
    return ok;
}

bool shards_seal(Store *store, const MemWalIndex *index, Error *error) {
    ShardList shards = {0};
    Sharding sharding;
    bool ok = (sharding_parse(index->details, &sharding, error) || !error_ends_query(error)) &&
              shard_list(store, index->directory, &shards, error) &&
              add_unborn(&shards, index->directory, &sharding, error);
    store_progress(store, "sealing %zu shards", shards.count);
    ok = ok &&
         shards_run_tasks(store, &shards, seal, &(Sealing){store, index, sharding.spec_id}, error);
    VECTOR_FREE(&shards);
    return ok;
}

// The epoch is no longer a shared one, so the next writer claims the shard and puts its own fence.
static bool unseal(Store *store, Shard shard, Error *error) {
    Arena memory = {0};
    ShardManifest latest;
    bool ok = shard_manifest_read(store, shard, SHARD_MANIFEST_LATEST, &memory, &latest, error);
    if (ok && latest.message && shard_is_sealed_by_us(latest.message)) {
        Pb__ShardManifest next = *latest.message;
        next.has_status = next.has_sealed_by = next.has_shared_epoch = false;
        ok = shard_manifest_publish(store, &latest, &next, &(Publication){0}, error);
    }
    arena_free(&memory);
    return ok;
}

bool shards_unseal(Store *store, MemWalDirectory directory, Error *error) {
    ShardList shards = {0};
    bool ok = shard_list(store, directory, &shards, error);
    for (size_t i = 0; ok && i < shards.count; i++)
        ok = unseal(store, shards.items[i], error);
    VECTOR_FREE(&shards);
    return ok;
}
