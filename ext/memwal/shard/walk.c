#include "memwal/shard/walk.h"

void shard_walk_free(ShardWalk *walk) {
    buffer_free(&walk->shards);
    read_ahead_free(&walk->listings);
    buffer_free(&walk->versions);
    buffer_free(&walk->reads);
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
    buffer_append(&walk->shards, &(Shard){directory, *selection.only}, sizeof(Shard));
    return buffer_check(&walk->shards, error);
}

static bool skips(const ShardWalk *walk, const Error *error) {
    return walk->selection.skip_errors && !error_ends_query(error);
}

static bool request_versions(const void *shards, size_t item, StoreRequest *request, uint64_t *size,
                             Arena *arena, Error *error) {
    (void)size;
    ShardKey key = shard_manifest_directory_key(((const Shard *)shards)[item]);
    return request_for_key(request, STORE_LIST, key.text, arena, error);
}

static bool list_versions(ShardWalk *walk, size_t shard, Error *error) {
    buffer_truncate(&walk->versions, 0);
    walk->next_version = 0;
    const StoreRequest *request =
        read_ahead(&walk->listings, walk->store, request_versions, walk->shards.data, shard,
                   BUFFER_COUNT(&walk->shards, Shard), error);
    return request ? shard_manifests_in(&request->listing, &walk->versions, error)
                   : skips(walk, error);
}

static bool plan_read(ShardWalk *walk, size_t shard, uint64_t version, Error *error) {
    ShardManifestRead *read = BUFFER_PUSH(&walk->reads, ShardManifestRead);
    if (!read)
        return fail_no_memory(error);
    read->manifest.shard = BUFFER_ITEMS(&walk->shards, Shard)[shard];
    read->manifest.version = version;
    return true;
}

static bool plan_batch(ShardWalk *walk, Error *error) {
    bool ok = true;
    buffer_truncate(&walk->reads, 0);
    while (ok && BUFFER_COUNT(&walk->reads, ShardManifestRead) < shard_batch_size(walk->store)) {
        const NumberedFile *versions = BUFFER_ITEMS(&walk->versions, NumberedFile);
        if (walk->next_version < BUFFER_COUNT(&walk->versions, NumberedFile))
            ok =
                plan_read(walk, walk->next_shard - 1, versions[walk->next_version++].number, error);
        else if (walk->next_shard == BUFFER_COUNT(&walk->shards, Shard))
            break;
        else if (walk->selection.all_versions)
            ok = list_versions(walk, walk->next_shard++, error);
        else
            ok = plan_read(walk, walk->next_shard++, walk->selection.version, error);
    }
    return ok;
}

static bool read_batch(ShardWalk *walk, Error *error) {
    ShardManifestRead *reads = BUFFER_ITEMS(&walk->reads, ShardManifestRead);
    size_t count = BUFFER_COUNT(&walk->reads, ShardManifestRead);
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
        if (walk->reads.size == 0)
            break;
        if (!read_batch(walk, error))
            return false;
    }
    return true;
}
