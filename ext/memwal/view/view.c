// Reads the base table first and the shards after it. A compaction and a vacuum in between show as
// a gap in a shard's generations, and then it starts again from the newer base. Without a gap the
// shard still lists all that the older base lacks.
#include "memwal/view/view.h"

#include "memwal/backup/earlier.h"
#include "util/order.h"

bool view_add_shard(View *view, ShardId id, size_t *index, Error *error) {
    if (!VECTOR_RESERVE(&view->shards, 1) || !VECTOR_RESERVE(&view->strays, 1))
        return fail_no_memory(error);
    if (!key_set_add(&view->shard_ids, shard_id_bytes(&id), index, error))
        return false;
    if (*index < view->shards.count)
        return true;
    view->shards.items[view->shards.count++] = (ShardRows){id};
    if (!base_table_may_route_to(view->base, id))
        view->strays.items[view->strays.count++] = *index;
    return true;
}

static void drop_repeats(ShardIndexes *shards) {
    VECTOR_SORT(shards, order_by_u64);
    size_t kept = 0;
    for (size_t i = 0; i < shards->count; i++)
        if (!kept || shards->items[kept - 1] != shards->items[i])
            shards->items[kept++] = shards->items[i];
    shards->count = kept;
}

// An identity shard is a stray until its rows prove its id, which only a look-up needs to know.
static bool vet_strays(View *view, Error *error) {
    if (!base_table_vet_shards(view->base, error))
        return false;
    ShardIndexes *strays = &view->strays;
    size_t kept = 0;
    for (size_t i = 0; i < strays->count; i++)
        if (!base_table_may_route_to(view->base, view->shards.items[strays->items[i]].id))
            strays->items[kept++] = strays->items[i];
    strays->count = kept;
    return true;
}

// Where a key's own shard does not exist, nothing shows that the table's writers derive their ids
// as we do, and `*routed` is cleared.
static bool route_keys(View *view, const KeyList *keys, ShardIndexes *shards, bool *routed,
                       Error *error) {
    const Sharding *sharding = &view->base->sharding;
    *routed = keys && view->shards.count > 1 && sharding->source && sharding->is_by_key;
    for (size_t i = 0; *routed && i < key_list_count(keys); i++) {
        ShardId id;
        if (!sharding_route(sharding, key_list_column(keys, sharding->member), i, &id, error))
            return false;
        size_t index = key_set_find(&view->shard_ids, shard_id_bytes(&id));
        *routed = index != KEY_ABSENT;
        if (*routed && !VECTOR_APPEND(shards, index))
            return fail_no_memory(error);
    }
    if (*routed && !vet_strays(view, error))
        return false;
    for (size_t i = 0; *routed && i < view->strays.count; i++)
        if (!VECTOR_APPEND(shards, view->strays.items[i]))
            return fail_no_memory(error);
    drop_repeats(shards);
    return true;
}

bool view_select(View *view, const KeyList *keys, ShardIndexes *shards, Error *error) {
    bool routed = keys && key_list_count(keys) == 0;
    shards->count = 0;
    if (!routed && !route_keys(view, keys, shards, &routed, error))
        return false;
    if (routed)
        return true;
    shards->count = 0;
    for (size_t i = 0; i < view->shards.count; i++)
        if (!VECTOR_APPEND(shards, i))
            return fail_no_memory(error);
    return true;
}

bool view_covers(View *view, const KeyList *keys, bool *covers, Error *error) {
    ShardIndexes shards = {0};
    bool ok = !view->is_partial || view_select(view, keys, &shards, error);
    *covers = keys || !view->is_partial;
    for (size_t i = 0; *covers && i < shards.count; i++)
        *covers = view->shards.items[shards.items[i]].loaded;
    VECTOR_FREE(&shards);
    return ok;
}

bool view_fits_keys(const View *view, const KeyList *keys) {
    return view->base->finder && key_list_fits(keys, &view->base->snapshot->schema);
}

static bool open_at(View *view, ViewKind kind, const KeyList *keys, ViewCache *cache,
                    Error *error) {
    Snapshot *snapshot = cache->base.snapshot;
    *view = (View){kind, cache};
    view->cache->references++;
    view->base = &view->cache->base;
    if (kind == VIEW_BASE || !snapshot->mem_wal)
        return kind == VIEW_BASE || snapshot_check_mem_wal(snapshot, error);
    ShardIndexes shards = {0};
    bool ok = view_list_shards(view, error) &&
              view_select(view, keys && view_fits_keys(view, keys) ? keys : NULL, &shards, error) &&
              view_load_shards(view, &shards, error);
    VECTOR_FREE(&shards);
    return ok;
}

typedef struct {
    View *view;
    Store *store;
    const char *at;
    ViewKind kind;
    const KeyList *keys;
    ViewCache **cache;
} Opening;

static bool open_without_gap(const Opening *opening, Error *error) {
    View *view = opening->view;
    ViewCache **cache = opening->cache;
    if (!view_cache_update(cache, opening->store, opening->at, error))
        return false;
    while (!open_at(view, opening->kind, opening->keys, *cache, error)) {
        if (error->kind != ERROR_ABSENT)
            return false;
        Error gap = *error;
        if (!view_cache_update(cache, opening->store, opening->at, error))
            return false;
        if (*cache == view->cache) {
            *error = gap;
            return false;
        }
        view_close(view);
    }
    return true;
}

// What a cache knows of the newest files is wrong under a veil, and the other way round.
static bool open_afresh(void *context, Error *error) {
    const Opening *opening = context;
    ViewCache **cache = opening->cache;
    view_close(opening->view);
    if (!opening->store->veil)
        return open_without_gap(opening, error);
    view_cache_release(*cache);
    *cache = NULL;
    bool ok = open_without_gap(opening, error);
    if (*cache)
        (*cache)->watch = (TableWatch){0};
    return ok;
}

bool view_open(View *view, Store *store, const char *at, ViewKind kind, const KeyList *keys,
               ViewCache **cache, Error *error) {
    Opening opening = {view, store, at, kind, keys, cache};
    *view = (View){kind};
    return kind == VIEW_BASE ? open_without_gap(&opening, error)
                             : read_between_backups(store, open_afresh, &opening, error);
}

void view_close(View *view) {
    for (size_t i = 0; i < view->shards.count; i++)
        shard_rows_free(&view->shards.items[i]);
    VECTOR_FREE(&view->shards);
    VECTOR_FREE(&view->strays);
    key_set_free(&view->shard_ids);
    draft_hold(&view->draft, NULL);
    view_cache_release(view->cache);
    *view = (View){0};
}

const ShardRows *view_find_shard(const View *view, ShardId id) {
    size_t index = key_set_find(&view->shard_ids, shard_id_bytes(&id));
    return index == KEY_ABSENT ? NULL : &view->shards.items[index];
}

// A log only grows, and both views hold theirs, so an equal address means the same one.
static bool has_same_rows(const ShardRows *rows, const ShardRows *other) {
    static const ShardRows absent = {.loaded = true};
    other = other ? other : &absent;
    return rows->loaded == other->loaded && rows->sstables.count == other->sstables.count &&
           (!rows->sstables.count || rows->next_generation == other->next_generation) &&
           rows->wal.count == other->wal.count &&
           (!rows->wal.count ||
            (rows->wal.log == other->wal.log && !rows->wal.unsure_to && !other->wal.unsure_to));
}

static bool has_all_of(const View *view, const View *other) {
    for (size_t i = 0; i < other->shards.count; i++)
        if (!has_same_rows(&other->shards.items[i],
                           view_find_shard(view, other->shards.items[i].id)))
            return false;
    return true;
}

bool view_is_same(const View *view, const View *other) {
    return snapshot_is_same(view->base->snapshot, other->base->snapshot) &&
           has_all_of(view, other) && has_all_of(other, view);
}

void view_start_transaction(View *view, uint64_t revision) {
    if (view->cache->transaction_revision != revision)
        view_cache_end_transaction(view->cache);
    for (size_t i = 0; view->transaction_revision != revision && i < view->shards.count; i++)
        log_prefix_set(&view->shards.items[i].transaction, NULL);
    view->transaction_revision = view->cache->transaction_revision = revision;
}

bool view_add_transaction(View *view, ShardId shard, const Batch *rows, Error *error) {
    size_t index, known = view->shards.count;
    ShardCache *cache = view_cache_shard(view->cache, shard, error);
    if (!cache || !view_add_shard(view, shard, &index, error))
        return false;
    view->shards.items[index].loaded |= index == known; // storage had no such shard
    view->cache->has_transaction = true;
    if (!cache->transaction)
        cache->transaction = row_log_create(&view->base->wal_schema->stored, error);
    size_t copied = row_log_count(cache->transaction);
    if (!cache->transaction ||
        (copied < rows->row_count && !row_log_append(cache->transaction, rows, copied, error))) {
        view_cache_end_transaction(view->cache);
        return false;
    }
    log_prefix_set(&view->shards.items[index].transaction, cache->transaction);
    return true;
}

bool view_keep_transaction(View *view, Error *error) {
    size_t bytes = 0;
    for (size_t i = 0; i < view->shards.count; i++) {
        ShardRows *rows = &view->shards.items[i];
        if (rows->loaded &&
            !log_prefix_extend(&rows->wal, &rows->owns_wal, rows->transaction, error))
            return false;
        log_prefix_set(&rows->transaction, NULL);
        bytes += row_log_memory(rows->wal.log);
    }
    return bytes <= LIMIT_UNFLUSHED_BYTES ||
           fail_over_limit(error, "the rows written beside an open query are over %zu GiB",
                           LIMIT_UNFLUSHED_BYTES / GIB);
}
