// Holds a base table and the caches of its shards.
#include "memwal/view/cache.h"

#include "table/fragments.h"

#define ROWS_OF_FRAGMENT MIB // where a manifest does not say; Lance puts no more in one

static bool take_snapshot(ViewCache **cache, Snapshot *snapshot, Error *error) {
    if (*cache && snapshot_is_same((*cache)->base.snapshot, snapshot))
        return true;
    ViewCache *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return fail_no_memory(error);
    fresh->references = 1;
    bool ok = base_table_init(&fresh->base, snapshot, error);
    view_cache_release(ok ? *cache : fresh);
    if (ok)
        *cache = fresh;
    return ok;
}

bool view_cache_update(ViewCache **cache, Store *store, const char *at, Error *error) {
    TableWatch watch = *cache && !at ? (*cache)->watch : (TableWatch){0};
    bool is_known = *cache && table_watch_check(store, &watch);
    if (is_known && table_watch_is_of(&watch, (*cache)->base.snapshot))
        return true;
    Snapshot *snapshot = NULL;
    bool ok = (at ? snapshot_open(store, at, TABLE_READ, &snapshot, error)
                  : (is_known && table_watch_open_known(store, &watch, &snapshot)) ||
                        table_watch_open(store, &watch, &snapshot, error)) &&
              take_snapshot(cache, snapshot, error);
    if (ok)
        (*cache)->watch = watch;
    snapshot_release(snapshot);
    return ok;
}

void view_cache_release(ViewCache *cache) {
    if (!cache || --cache->references)
        return;
    for (size_t i = 0; i < cache->shards.count; i++)
        shard_cache_free(&cache->shards.items[i]);
    VECTOR_FREE(&cache->shards);
    key_set_free(&cache->shard_ids);
    base_table_free(&cache->base);
    free(cache);
}

ShardCache *view_cache_shard(ViewCache *cache, ShardId id, Error *error) {
    size_t number;
    if (!VECTOR_RESERVE(&cache->shards, 1)) {
        fail_no_memory(error);
        return NULL;
    }
    if (!key_set_add(&cache->shard_ids, (Bytes){id.bytes, sizeof id.bytes}, &number, error))
        return NULL;
    return number < cache->shards.count ? &cache->shards.items[number]
                                        : VECTOR_PUSH(&cache->shards);
}

uint64_t view_cache_estimate_rows(ViewCache *cache) {
    Manifest *manifest = &cache->base.snapshot->manifest;
    FragmentTotals totals;
    Error ignored;
    if (!cache->has_base_rows && fragments_total_rows(manifest, &totals, &ignored))
        cache->base_rows = totals.live_rows.unknown ? manifest->fragment_count * ROWS_OF_FRAGMENT
                                                    : totals.live_rows.value;
    cache->has_base_rows = true;
    Count rows = {cache->base_rows};
    for (size_t i = 0; i < cache->shards.count; i++)
        count_add(&rows, (Count){shard_cache_estimate_rows(&cache->shards.items[i])});
    return rows.unknown ? INT64_MAX : size_min(rows.value, INT64_MAX);
}

void view_cache_end_transaction(ViewCache *cache) {
    if (!cache || !cache->has_transaction)
        return;
    cache->has_transaction = false;
    for (size_t i = 0; i < cache->shards.count; i++) {
        row_log_release(cache->shards.items[i].transaction);
        cache->shards.items[i].transaction = NULL;
    }
}

void view_cache_shorten(ViewCache *cache, ShardId shard, size_t row_count) {
    size_t number = key_set_find(&cache->shard_ids, shard_id_bytes(&shard));
    if (number != KEY_ABSENT)
        row_log_truncate(&cache->shards.items[number].transaction, row_count);
}

void view_cache_trim(ViewCache *cache) {
    size_t room = LIMIT_ROW_CACHE_BYTES;
    if (!cache || cache->references > 1)
        return;
    for (size_t i = 0; i < cache->shards.count; i++)
        shard_cache_trim(&cache->shards.items[i], &room);
    base_table_trim(&cache->base, &room);
}
