// Plans and reads the next batch of shard manifests.
#include "memwal/shard/walk.h"

#include "util/parallel.h"

enum {
    READS_IN_LANE = 16,
    LANE_BYTES = 256 * KIB,
    BYTES_LIKE_READ = 32 * KIB // listing, reading and decoding one takes as long as encoding these
};

void shard_walk_free(ShardWalk *walk) {
    VECTOR_FREE(&walk->shards);
    prefetch_free(&walk->listings);
    VECTOR_FREE(&walk->versions);
    VECTOR_FREE(&walk->reads);
    crew_close_stores(&walk->crew);
    arena_free(&walk->memory);
    for (size_t i = 0; i < SHARD_WALK_LANES; i++)
        arena_free(&walk->lane_memory[i]);
    *walk = (ShardWalk){0};
}

bool shard_walk_start(ShardWalk *walk, Store *store, MemWalDirectory directory,
                      ShardSelection selection, Error *error) {
    shard_walk_free(walk);
    walk->store = store;
    crew_stand_by(&walk->crew, store);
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

// Where a store gains nothing from a batch, threads do. Such batches grow with the rows that have
// been asked for, so that a query which stops early reads little more than it needs.
static size_t batch_size(const ShardWalk *walk) {
    size_t at_once = walk->store->traits.requests_at_once;
    return at_once > 1 || walk->reads_done < READS_IN_LANE
               ? at_once
               : size_min(walk->reads_done * 3, (size_t)SHARD_WALK_LANES * READS_IN_LANE);
}

static bool plan_batch(ShardWalk *walk, Error *error) {
    bool ok = true;
    walk->reads.count = 0;
    while (ok && walk->reads.count < batch_size(walk)) {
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

static bool read_lane(void *context, size_t lane, Error *error) {
    ShardWalk *walk = context;
    Store *store = crew_reader(&walk->crew, lane, error);
    size_t first = lane * READS_IN_LANE;
    // One large block survives each reset, where small ones would be faulted in again.
    if (!walk->lane_memory[lane].newest)
        (void)arena_allocate(&walk->lane_memory[lane], LANE_BYTES);
    arena_reset(&walk->lane_memory[lane]);
    if (store)
        shard_manifests_read(store, walk->reads.items + first,
                             size_min(READS_IN_LANE, walk->reads.count - first),
                             &walk->lane_memory[lane]);
    return store != NULL;
}

static bool read_in_lanes(ShardWalk *walk, Error *error) {
    size_t count = walk->reads.count;
    crew_follow_caller(&walk->crew);
    return parallel_run(&(ParallelWork){read_lane, walk, (count - 1) / READS_IN_LANE + 1,
                                        count * BYTES_LIKE_READ, .interrupt = walk->crew.interrupt},
                        error);
}

static bool read_batch(ShardWalk *walk, Error *error) {
    ShardManifestRead *reads = walk->reads.items;
    size_t count = walk->reads.count;
    arena_reset(&walk->memory);
    walk->batch = ARENA_ARRAY(&walk->memory, ShardManifest, count);
    if (!walk->batch)
        return fail_no_memory(error);
    walk->reads_done += count;
    if (count <= size_max(walk->store->traits.requests_at_once, READS_IN_LANE))
        shard_manifests_read(walk->store, reads, count, &walk->memory);
    else if (!read_in_lanes(walk, error))
        return false;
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
