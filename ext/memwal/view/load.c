// Shards are read at different times, and may be written meanwhile. So all but one that was read
// after the others are checked afterwards: if none has changed, all were in that state at once.
//
// Several busy shards may never hold still. The last round then takes what is new in them, but not
// its tombstones. A key that moves is written before its old one's tombstone, and every tombstone
// that counts was seen a round earlier than all the shards' rows, so no moved row is missed.
// memwal/wal/late.h has the one case that takes another round.
#include "memwal/view/view.h"

#include "memwal/backup/earlier.h"
#include "memwal/wal/late.h"
#include "store/turns.h"

enum {
    MOST_ROUNDS = 64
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
    const ShardIndexes *wanted;
    size_t wal_bytes;
    size_t last;        // the shard that was read after all others, or SIZE_MAX
    ShardIndexes stale; // those that may have changed since they were read
} Load;

static bool load_shard(Load *load, size_t index, LateMoves *late, Error *error) {
    View *view = load->view;
    ShardRows *rows = &view->shards.items[index];
    ViewParts parts = view_parts(view->kind);
    ShardCache *cache = view_cache_shard(view->cache, rows->id, error);
    if (!cache)
        return false;
    load->wal_bytes -= rows->loaded && parts.wal ? cache->tail.rows.byte_count : 0;
    cache->tail.late = late;
    bool ok =
        shard_rows_load(rows, cache, view->base, (ShardParts){parts.wal, parts.sstables}, error);
    cache->tail.late = NULL;
    if (!ok)
        return false;
    load->wal_bytes += parts.wal ? cache->tail.rows.byte_count : 0;
    return load->wal_bytes <= LIMIT_UNFLUSHED_BYTES ||
           fail_over_limit(error, "%s: the unflushed rows are over the limit of %zu GiB",
                           view->base->snapshot->store->uri, LIMIT_UNFLUSHED_BYTES / GIB);
}

static bool add_look(View *view, size_t index, ShardLooks *looks, Error *error) {
    const ShardRows *rows = &view->shards.items[index];
    const ShardCache *cache = view_cache_shard(view->cache, rows->id, error);
    if (!cache)
        return false;
    Shard shard = {view->base->mem_wal.directory, rows->id};
    ShardLook look = {shard, shard_watch_of(&cache->tail.manifest), rows->wal_end, index,
                      rows->is_backup};
    return VECTOR_APPEND(looks, look) || fail_no_memory(error);
}

static bool find_stale(Load *load, Error *error) {
    View *view = load->view;
    size_t known = view->shards.count;
    ShardLooks looks = {0};
    bool ok = true;
    load->stale.count = 0;
    for (size_t i = 0; ok && i < known; i++) {
        const ShardRows *rows = &view->shards.items[i];
        ok = !rows->loaded || (i == load->last && !rows->is_backup) ||
             add_look(view, i, &looks, error);
    }
    ok = ok && shard_looks_run(view->base->snapshot->store, &looks, error);
    for (size_t i = 0; ok && i < looks.count; i++)
        ok = !looks.items[i].has_moved || VECTOR_APPEND(&load->stale, looks.items[i].item) ||
             fail_no_memory(error);
    VECTOR_FREE(&looks);
    ok = ok && (view->is_partial || view_list_shards(view, error));
    for (size_t i = known; ok && i < view->shards.count; i++)
        ok = VECTOR_APPEND(&load->stale, i) || fail_no_memory(error);
    return ok;
}

// Clears `settled` if another round is needed.
static bool load_again(Load *load, size_t index, bool is_last_round, bool *settled, Error *error) {
    ShardRows *rows = &load->view->shards.items[index];
    ShardRows before = *rows;
    LateMoves late = {0};
    bool ok = load_shard(load, index, is_last_round ? &late : NULL, error);
    bool is_retaken = late.is_retaken;
    late_moves_free(&late);
    if (!ok)
        return false;
    bool flushed = size_max(rows->next_generation, 1) != size_max(before.next_generation, 1);
    if (!flushed && rows->wal.count == before.wal.count)
        return true;
    load->last = index;
    // A backup writes shard after shard, and not rows before their tombstones.
    if (flushed || is_retaken || rows->is_backup || !is_last_round) {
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
        for (size_t i = 0; i < load->view->shards.count; i++)
            load->view->shards.items[i].wal.unsure_to = 0;
        if (!find_stale(load, error))
            return false;
        for (size_t i = 0; i < load->stale.count; i++)
            if (!load_again(load, load->stale.items[i], round >= ROUNDS_FOR_STILLNESS, &settled,
                            error))
                return false;
        if (settled)
            return true;
    }
    return fail_as_restless(load->view->base->snapshot->store, error);
}

static bool load_wanted(void *context, size_t place, Error *error) {
    Load *load = context;
    size_t index = load->wanted->items[place];
    load->last = load->view->base->snapshot->store->turns ? SIZE_MAX : index;
    return load_shard(load, index, NULL, error);
}

// A mark without any shard may be that of a backup whose shards a repair has just set aside.
static bool may_be_backup(const View *view) {
    for (size_t i = 0; i < view->shards.count; i++)
        if (view->shards.items[i].is_backup)
            return true;
    return !view->shards.count && view->base->mem_wal.mark_count;
}

// A repair sets the version of a stopped backup aside before it removes the record.
static bool check_base_stands(const View *view, Error *error) {
    const Snapshot *base = view->base->snapshot;
    StoreInfo info;
    return store_stat(base->store, base->manifest.key, &info, error);
}

bool view_load_shards(View *view, const ShardIndexes *shards, Error *error) {
    Load load = {view, shards};
    bool ok = true;
    view->is_partial = shards->count < view->shards.count;
    // A new cache may move the others, so all are made before any is in use.
    for (size_t i = 0; ok && i < shards->count; i++)
        ok = view_cache_shard(view->cache, view->shards.items[shards->items[i]].id, error) != NULL;
    StoreTasks loads = {load_wanted, &load, shards->count, view->base->mem_wal.directory.name};
    ok = ok && store_run_tasks(view->base->snapshot->store, &loads, error);
    // Flushes have no order among shards, and a table without sharding gains no second shard.
    bool may_gain = !view->is_partial && view->base->sharding.kind != SHARDING_UNSHARDED;
    if (ok && view_parts(view->kind).wal && shards->count + may_gain > 1)
        ok = settle(&load, error);
    else if (ok && may_be_backup(view))
        ok = backup_check_finished(view->base->snapshot->store, error);
    VECTOR_FREE(&load.stale);
    return ok && (!may_be_backup(view) || check_base_stands(view, error));
}
