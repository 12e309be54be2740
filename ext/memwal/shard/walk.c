// Plans and reads the next batch of shard manifests.
#include "memwal/shard/walk.h"

void shard_walk_free(ShardWalk *walk) {
    VECTOR_FREE(&walk->shards);
    prefetch_free(&walk->listings);
    VECTOR_FREE(&walk->versions);
    VECTOR_FREE(&walk->reads);
    arena_free(&walk->memory);
    *walk = (ShardWalk){0};
}

bool shard_walk_start(ShardWalk *walk, Store *store, MemWalDirectory directory,
                      ShardSelection selection, Error *error) {
    shard_walk_free(walk);
    walk->store = store;
    walk->selection = selection;
    walk->selection.only = NULL; // the caller's, and needed no longer
    if (!selection.only)
        return shard_list(store, directory, &walk->shards, error);
    Shard only = {directory, *selection.only};
    return VECTOR_APPEND(&walk->shards, only) || fail_no_memory(error);
}

static bool skips(const ShardWalk *walk, const Error *error) {
    return walk->selection.skip_errors && !error_ends_query(error);
}

static bool plan_listing(const void *shards, size_t item, PrefetchPlan *plan, Error *error) {
    ShardKey key = shard_manifest_directory_key(((const Shard *)shards)[item]);
    plan->request->binary_names = true;
    return prefetch_plan_key(plan, STORE_LIST, key.text, error);
}

static bool list_versions(ShardWalk *walk, size_t shard, Error *error) {
    walk->versions.count = walk->next_version = 0;
    PrefetchList list = {walk->store, walk->shards.count, plan_listing, walk->shards.items};
    const StoreRequest *request = prefetch_get_or_absent(&walk->listings, &list, shard, error);
    return request ? shard_manifests_in(&request->listing, &walk->versions, error)
                   : skips(walk, error);
}

static bool plan_read(ShardWalk *walk, size_t shard, uint64_t version, Error *error) {
    ShardManifestRead *read = VECTOR_PUSH(&walk->reads);
    if (!read)
        return fail_no_memory(error);
    read->manifest.shard = walk->shards.items[shard];
    read->manifest.version = version;
    return true;
}

static bool plan_batch(ShardWalk *walk, Error *error) {
    bool ok = true;
    walk->reads.count = 0;
    while (ok && walk->reads.count < walk->store->traits.requests_at_once) {
        const NumberedFile *versions = walk->versions.items;
        if (walk->next_version < walk->versions.count)
            ok =
                plan_read(walk, walk->next_shard - 1, versions[walk->next_version++].number, error);
        else if (walk->next_shard == walk->shards.count)
            break;
        else if (walk->selection.all_versions)
            ok = list_versions(walk, walk->next_shard++, error);
        else
            ok = plan_read(walk, walk->next_shard++, walk->selection.version, error);
    }
    return ok;
}

static bool read_batch(ShardWalk *walk, Error *error) {
    ShardManifestRead *reads = walk->reads.items;
    size_t count = walk->reads.count;
    arena_reset(&walk->memory);
    walk->batch = ARENA_ARRAY(&walk->memory, ShardManifest, count);
    if (!walk->batch)
        return fail_no_memory(error);
    shard_manifests_read(walk->store, reads, count, &walk->memory);
    for (size_t i = 0; i < count; i++) {
        if (reads[i].error.kind != ERROR_NONE && !skips(walk, &reads[i].error)) {
            *error = reads[i].error;
            return false;
        }
        if (reads[i].manifest.message)
            walk->batch[walk->count++] = reads[i].manifest;
    }
    return true;
}

bool shard_walk_next(ShardWalk *walk, Error *error) {
    walk->count = 0;
    while (walk->store && walk->count == 0) {
        if (!plan_batch(walk, error))
            return false;
        if (walk->reads.count == 0)
            break;
        if (!read_batch(walk, error))
            return false;
    }
    return true;
}
