// Shards are read one after another, and may be written meanwhile. So the earlier ones are checked
// afterwards: if none has changed, all were in that state while the last was read.
//
// Several busy shards may never hold still. The last round then takes what is new in them, but not
// its tombstones. A key that moves is written before its old one's tombstone, and every tombstone
// that counts was seen a round earlier than all the shards' rows, so no moved row is missed.
#include "memwal/view/view.h"

enum {
    ROUNDS_FOR_STILLNESS = 3,
    MOST_ROUNDS = 64,
    SHARDS_AT_ONCE = 128,
    REQUESTS_FOR_SHARD = SHARD_WATCH_REQUESTS + 1
};

bool view_list_shards(View *view, Error *error) {
    ShardList listed = {0};
    size_t index;
    bool ok = base_table_list_shards(view->base, &listed, error);
    for (size_t i = 0; ok && i < listed.count; i++)
        ok = view_add_shard(view, listed.items[i].id, &index, error);
    VECTOR_FREE(&listed);
    return ok;
}

typedef struct {
    View *view;
    size_t wal_bytes;
    size_t last;        // the shard whose rows were read last
    ShardIndexes stale; // those that may have changed since they were read
} Load;

static bool load_shard(Load *load, size_t index, Error *error) {
    View *view = load->view;
    ShardRows *rows = &view->shards.items[index];
    ViewParts parts = view_parts(view->kind);
    ShardCache *cache = view_cache_shard(view->cache, rows->id, error);
    if (!cache)
        return false;
    load->wal_bytes -= rows->loaded && parts.wal ? cache->tail.rows.byte_count : 0;
    if (!shard_rows_load(rows, cache, view->base, (ShardParts){parts.wal, parts.sstables}, error))
        return false;
    load->wal_bytes += parts.wal ? cache->tail.rows.byte_count : 0;
    return load->wal_bytes <= LIMIT_UNFLUSHED_BYTES ||
           fail_over_limit(error, "%s: the unflushed rows are over the limit of %zu GiB",
                           view->base->snapshot->store->uri, LIMIT_UNFLUSHED_BYTES / GIB);
}

// A shard is as it was while its next position is free and its manifest is the latest.
static bool ask_about(Load *load, const size_t *indexes, size_t count, StoreRequest *requests,
                      ShardKey *keys, Error *error) {
    View *view = load->view;
    ShardWatch watches[SHARDS_AT_ONCE];
    for (size_t i = 0, at = 0; i < count; i++, at += REQUESTS_FOR_SHARD) {
        const ShardRows *rows = &view->shards.items[indexes[i]];
        const ShardCache *cache = view_cache_shard(view->cache, rows->id, error);
        Shard shard = {view->base->mem_wal.directory, rows->id};
        if (!cache)
            return false;
        watches[i] = shard_watch_of(&cache->tail.manifest);
        keys[at] = wal_entry_key(shard, rows->wal_end + 1);
        requests[at] = (StoreRequest){.operation = STORE_STAT, .key = keys[at].text};
        shard_watch_ask(shard, watches[i], keys + at + 1, requests + at + 1);
    }
    store_run(view->base->snapshot->store, requests, count * REQUESTS_FOR_SHARD);
    for (size_t i = 0; i < count; i++, requests += REQUESTS_FOR_SHARD)
        if ((requests->error.kind != ERROR_ABSENT ||
             !shard_watch_holds(watches[i], requests + 1)) &&
            !VECTOR_APPEND(&load->stale, indexes[i]))
            return fail_no_memory(error);
    return true;
}

static bool find_stale(Load *load, Error *error) {
    View *view = load->view;
    size_t known = view->shards.count, most = size_min(known, SHARDS_AT_ONCE) * REQUESTS_FOR_SHARD;
    StoreRequest *requests = malloc(most * sizeof *requests);
    ShardKey *keys = malloc(most * sizeof *keys);
    size_t asked[SHARDS_AT_ONCE], count = 0;
    bool ok = (requests && keys) || fail_no_memory(error);
    load->stale.count = 0;
    for (size_t i = 0; ok && i < known; i++) {
        if (view->shards.items[i].loaded && i != load->last)
            asked[count++] = i;
        if (count == SHARDS_AT_ONCE || (count && i + 1 == known)) {
            ok = ask_about(load, asked, count, requests, keys, error);
            count = 0;
        }
    }
    free(requests);
    free(keys);
    ok = ok && (view->is_partial || view_list_shards(view, error));
    for (size_t i = known; ok && i < view->shards.count; i++)
        ok = VECTOR_APPEND(&load->stale, i) || fail_no_memory(error);
    return ok;
}

// Clears `settled` if another round is needed.
static bool load_again(Load *load, size_t index, bool is_last_round, bool *settled, Error *error) {
    ShardRows *rows = &load->view->shards.items[index];
    ShardRows before = *rows;
    if (!load_shard(load, index, error))
        return false;
    bool flushed = size_max(rows->next_generation, 1) != size_max(before.next_generation, 1);
    if (!flushed && rows->wal.count == before.wal.count)
        return true;
    load->last = index;
    if (flushed || !is_last_round) {
        *settled = false;
    } else {
        rows->wal.unsure_from = before.wal.count;
        rows->wal.unsure_to = rows->wal.count;
    }
    return true;
}

static bool settle(Load *load, Error *error) {
    for (int round = 1; round <= MOST_ROUNDS; round++) {
        bool settled = true;
        if (!find_stale(load, error))
            return false;
        for (size_t i = 0; i < load->stale.count; i++)
            if (!load_again(load, load->stale.items[i], round >= ROUNDS_FOR_STILLNESS, &settled,
                            error))
                return false;
        if (settled)
            return true;
    }
    return fail_as(error, ERROR_CONFLICT, "%s: its shards are flushed faster than they can be read",
                   load->view->base->snapshot->store->uri);
}

bool view_load_shards(View *view, const ShardIndexes *shards, Error *error) {
    Load load = {view};
    bool ok = true;
    view->is_partial = shards->count < view->shards.count;
    for (size_t i = 0; ok && i < shards->count; i++)
        ok = load_shard(&load, load.last = shards->items[i], error);
    // Flushes have no order among shards, and a table without sharding gains no second shard.
    bool may_gain = !view->is_partial && view->base->sharding.kind != SHARDING_UNSHARDED;
    if (ok && view_parts(view->kind).wal && shards->count + may_gain > 1)
        ok = settle(&load, error);
    VECTOR_FREE(&load.stale);
    return ok;
}
