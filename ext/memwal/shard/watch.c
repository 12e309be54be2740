// Follows a shard's manifests onward from one that is known.
#include "memwal/shard/watch.h"

#include "memwal/backup/earlier.h"

enum {
    ASK_SUCCESSOR, // first, so that a manifest is never pruned unnoticed between the two
    ASK_OWN,
    MOST_STEPS = 4,
    LOOKS_AT_ONCE = 128,
    REQUESTS_FOR_LOOK = SHARD_WATCH_REQUESTS + 1
};

void shard_watch_ask(Shard shard, ShardWatch watch, ShardKey *keys, StoreRequest *requests) {
    keys[ASK_SUCCESSOR] = shard_manifest_key(shard, watch.version + 1);
    keys[ASK_OWN] = shard_manifest_key(shard, watch.version);
    for (size_t i = 0; i < SHARD_WATCH_REQUESTS; i++)
        requests[i] = (StoreRequest){.operation = STORE_STAT, .key = keys[i].text};
}

static bool is_still_there(ShardWatch watch, const StoreRequest *requests) {
    return requests[ASK_OWN].error.kind == ERROR_NONE &&
           store_info_equal(watch.info, requests[ASK_OWN].info);
}

bool shard_watch_holds(ShardWatch watch, const StoreRequest *requests) {
    return requests[ASK_SUCCESSOR].error.kind == ERROR_ABSENT && is_still_there(watch, requests);
}

bool shard_watch_check(Store *store, Shard shard, ShardWatch watch) {
    ShardKey keys[SHARD_WATCH_REQUESTS];
    StoreRequest requests[SHARD_WATCH_REQUESTS];
    shard_watch_ask(shard, watch, keys, requests);
    store_run(store, requests, SHARD_WATCH_REQUESTS);
    return shard_watch_holds(watch, requests);
}

static void look_at(Store *store, ShardLook *looks, size_t count, StoreRequest *requests,
                    ShardKey *keys) {
    for (size_t i = 0, at = 0; i < count; i++, at += REQUESTS_FOR_LOOK) {
        keys[at] = wal_entry_key(looks[i].shard, looks[i].wal_end + 1);
        requests[at] = (StoreRequest){.operation = STORE_STAT, .key = keys[at].text};
        shard_watch_ask(looks[i].shard, looks[i].watch, keys + at + 1, requests + at + 1);
    }
    store_run(store, requests, count * REQUESTS_FOR_LOOK);
    for (size_t i = 0; i < count; i++, requests += REQUESTS_FOR_LOOK)
        looks[i].has_moved = requests->error.kind != ERROR_ABSENT ||
                             !shard_watch_holds(looks[i].watch, requests + 1);
}

bool shard_looks_run(Store *store, const ShardLooks *looks, Error *error) {
    if (!looks->count)
        return true;
    bool has_backup = false;
    for (size_t i = 0; i < looks->count; i++)
        has_backup |= looks->items[i].is_backup;
    if (has_backup && !backup_check_finished(store, error))
        return false;
    size_t most = size_min(looks->count, LOOKS_AT_ONCE) * REQUESTS_FOR_LOOK;
    StoreRequest *requests = malloc(most * sizeof *requests);
    ShardKey *keys = malloc(most * sizeof *keys);
    bool ok = (requests && keys) || fail_no_memory(error);
    for (size_t i = 0; ok && i < looks->count; i += LOOKS_AT_ONCE)
        look_at(store, looks->items + i, size_min(looks->count - i, LOOKS_AT_ONCE), requests, keys);
    free(requests);
    free(keys);
    return ok;
}

// Leaves the message NULL unless it comes to the latest. Failures are left for the listing to meet.
static void step_forward(Store *store, ShardWatch watch, Arena *arena, ShardManifest *manifest) {
    bool goes_on = watch.version > 0;
    for (int step = 0; goes_on && step < MOST_STEPS; step++) {
        ShardKey keys[SHARD_WATCH_REQUESTS];
        StoreRequest requests[SHARD_WATCH_REQUESTS], *own = &requests[ASK_OWN];
        Error ignored;
        shard_watch_ask(manifest->shard, watch, keys, requests);
        own->operation = STORE_READ;
        own->limit = LIMIT_MESSAGE_BYTES;
        store_run(store, requests, SHARD_WATCH_REQUESTS);
        if (shard_watch_holds(watch, requests)) {
            manifest->version = watch.version;
            manifest->info = own->info;
            manifest->message =
                shard_manifest_decode(buffer_bytes(&own->data), watch.version, arena, &ignored);
        }
        goes_on =
            requests[ASK_SUCCESSOR].error.kind == ERROR_NONE && is_still_there(watch, requests);
        watch = (ShardWatch){watch.version + 1, requests[ASK_SUCCESSOR].info};
        store_request_free(own);
    }
}

// Manifests never change, so if the watched one has, the shard was made again. A watch has no size
// if its writer could not look at the manifest that it had just made.
static bool find_lineage(Store *store, ShardWatch watch, const ShardManifest *latest,
                         Lineage *lineage, Error *error) {
    StoreInfo info = latest->info;
    *lineage = latest->version < watch.version ? LINEAGE_REPLACED : LINEAGE_UNKNOWN;
    if (latest->version < watch.version || watch.version == 0 || watch.info.size == 0)
        return true;
    if (latest->version > watch.version &&
        !store_stat(store, shard_manifest_key(latest->shard, watch.version).text, &info, error))
        return error->kind == ERROR_ABSENT;
    *lineage = store_info_equal(watch.info, info) ? LINEAGE_SAME : LINEAGE_REPLACED;
    return true;
}

bool shard_watch_latest(Store *store, Shard shard, ShardWatch watch, Arena *arena,
                        ShardManifest *manifest, Lineage *lineage, Error *error) {
    *manifest = (ShardManifest){.shard = shard};
    *lineage = LINEAGE_SAME;
    step_forward(store, watch, arena, manifest);
    return manifest->message ||
           (shard_manifest_read(store, shard, SHARD_MANIFEST_LATEST, arena, manifest, error) &&
            find_lineage(store, watch, manifest, lineage, error));
}
