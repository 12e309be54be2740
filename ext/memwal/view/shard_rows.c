// Reads a shard's manifest and WAL, and reuses what the last statement read.
#include "memwal/view/shard_rows.h"

#include "memwal/shard/backlog.h"

#include <inttypes.h>

// About what an SSTable's manifest and schemas take.
#define OPEN_SSTABLE_BYTES (16 * KIB)

enum {
    MOST_OPENED_AHEAD = 32,
    ROWS_OF_SSTABLE = 10000 // where its entry does not say
};

// `request` is NULL, or has read the manifest.
static bool open_sstable(PendingSstable *sstable, const BaseTable *base, StoreRequest *request,
                         Error *error) {
    if (sstable->finder)
        return true;
    Store *store = base->snapshot->store;
    const Schema *schema = &base->snapshot->schema;
    OpenSstable *files = &sstable->files;
    sstable_close(files);
    files->base = &base->snapshot->manifest;
    if (request ? !sstable_open_from(store, request, schema, files, error)
                : !sstable_open(store, sstable->directory, schema, files, error))
        return false;
    sstable->finder = key_finder_create(&files->manifest, &files->schema, KEYS_OF_SSTABLE);
    return sstable->finder || fail_no_memory(error);
}

// An SSTable that fails here is tried again, and reported, if its turn comes.
static bool open_ahead(PendingSstable *const *sstables, size_t count, const BaseTable *base,
                       bool for_look_up, Error *error) {
    Store *store = base->snapshot->store;
    Arena memory = {0};
    KeyFinder *finders[MOST_OPENED_AHEAD];
    size_t opened = 0;
    StoreRequest *requests = ARENA_ARRAY(&memory, StoreRequest, count);
    bool ok = requests || fail_no_memory(error);
    for (size_t i = 0; ok && i < count; i++)
        ok = sstable_request(store, sstables[i]->directory, &memory, &requests[i], error);
    if (ok)
        store_run(store, requests, count);
    for (size_t i = 0; requests && i < count; i++) {
        if (ok && open_sstable(sstables[i], base, &requests[i], error))
            finders[opened++] = sstables[i]->finder;
        else
            ok = ok && !error_ends_query(error);
        store_request_free(&requests[i]);
    }
    arena_free(&memory);
    return ok && (!for_look_up || key_finders_open_sstable_indexes(finders, opened, error) ||
                  !error_ends_query(error));
}

bool pending_sstables_open(const PendingSstables *sstables, size_t place, const BaseTable *base,
                           bool for_look_up, Error *error) {
    PendingSstable *const *first = &sstables->items[place];
    size_t most = size_min(base->snapshot->store->traits.requests_at_once, MOST_OPENED_AHEAD);
    size_t count = 0;
    while (count < most && place + count < sstables->count && !first[count]->finder)
        count++;
    return (count < 2 || open_ahead(first, count, base, for_look_up, error)) &&
           open_sstable(*first, base, NULL, error);
}

static void close_sstable(PendingSstable *sstable) {
    key_finder_free(sstable->finder);
    sstable->finder = NULL;
    sstable_close(&sstable->files);
}

static void release_sstables(PendingSstables *sstables) {
    for (size_t i = 0; i < sstables->count; i++) {
        PendingSstable *sstable = sstables->items[i];
        if (--sstable->references)
            continue;
        close_sstable(sstable);
        free(sstable);
    }
    VECTOR_FREE(sstables);
}

static bool hold_sstable(PendingSstables *sstables, PendingSstable *sstable, Error *error) {
    if (!VECTOR_APPEND(sstables, sstable))
        return fail_no_memory(error);
    sstable->references++;
    return true;
}

void shard_rows_free(ShardRows *rows) {
    release_sstables(&rows->sstables);
    log_prefix_set(&rows->wal, NULL);
    log_prefix_set(&rows->transaction, NULL);
}

static void forget_wal(ShardCache *cache) {
    wal_tail_free(&cache->tail);
    row_log_release(cache->wal);
    cache->wal = NULL;
}

void shard_cache_free(ShardCache *cache) {
    forget_wal(cache);
    release_sstables(&cache->sstables);
    row_log_release(cache->transaction);
    cache->transaction = NULL;
}

uint64_t shard_cache_estimate_rows(const ShardCache *cache) {
    uint64_t rows = row_log_count(cache->wal) + row_log_count(cache->transaction);
    for (size_t i = 0; i < cache->sstables.count; i++)
        rows += cache->sstables.items[i]->estimated_rows;
    return rows;
}

// The oldest go first, since a look-up comes to them last.
void shard_cache_trim(ShardCache *cache, size_t *room) {
    for (size_t i = 0; i < cache->sstables.count; i++) {
        PendingSstable *sstable = cache->sstables.items[i];
        if (!sstable->finder)
            continue;
        size_t bytes = OPEN_SSTABLE_BYTES + key_finder_index_memory(sstable->finder);
        if (bytes > *room) {
            close_sstable(sstable);
            continue;
        }
        *room -= bytes;
        key_finder_trim(sstable->finder, room);
    }
}

static bool move_to_log(ShardCache *cache, const Schema *stored, Error *error) {
    RowSource *replayed;
    SourceBatch rows;
    bool ok = memtable_source_open(&cache->tail.rows, &replayed, error) &&
              row_source_next(replayed, &rows, error);
    if (ok && rows.first_row == 0) { // the tail has started over
        row_log_release(cache->wal);
        cache->wal = rows.batch ? row_log_create(stored, error) : NULL;
        ok = cache->wal || !rows.batch;
    }
    while (ok && rows.batch)
        ok = row_log_append(cache->wal, rows.batch, 0, error) &&
             row_source_next(replayed, &rows, error);
    row_source_close(replayed);
    return ok;
}

static bool load_wal(ShardRows *rows, ShardCache *cache, const BaseTable *base, Shard shard,
                     Error *error) {
    const Schema *stored = &base->wal_schema->stored;
    cache->tail.only_read = true;
    cache->tail.base = &base->snapshot->manifest;
    if (!wal_tail_read(&cache->tail, base->snapshot->store, shard, stored, error) ||
        !move_to_log(cache, stored, error)) {
        forget_wal(cache);
        return false;
    }
    log_prefix_set(&rows->wal, cache->wal);
    rows->wal_end = cache->tail.end;
    return true;
}

// The cached generations count down by one.
static PendingSstable *find_cached(const PendingSstables *cached, uint64_t generation,
                                   const char *directory) {
    uint64_t place = cached->count ? cached->items[0]->generation - generation : 0;
    return place < cached->count && strcmp(cached->items[place]->directory, directory) == 0
               ? cached->items[place]
               : NULL;
}

static bool add_sstable(ShardRows *rows, const ShardCache *cache, const Pb__Sstable *entry,
                        const char *directory, Error *error) {
    PendingSstable *sstable = find_cached(&cache->sstables, entry->generation, directory);
    if (sstable)
        return hold_sstable(&rows->sstables, sstable, error);
    size_t size = strlen(directory) + 1;
    sstable = calloc(1, sizeof *sstable + size);
    if (!sstable)
        return fail_no_memory(error);
    sstable->generation = entry->generation;
    sstable->estimated_rows =
        entry->has_physical_rows ? (uint32_t)entry->physical_rows : ROWS_OF_SSTABLE;
    memcpy(sstable->directory, directory, size);
    if (hold_sstable(&rows->sstables, sstable, error))
        return true;
    free(sstable);
    return false;
}

static bool check_generations(Generations listed, uint64_t mark, Error *error) {
    if (mark > listed.last && !listed.is_backup)
        return fail(error,
                    "the base table counts generation %" PRIu64 " as compacted, but the shard has "
                    "yet to flush it, so its rows would be passed over",
                    mark);
    if (listed.misplaced > mark)
        return fail(error, "damaged: generation %" PRIu64 " is listed twice, or out of turn",
                    listed.misplaced);
    return !generation_gap_above(listed.gap, mark).first ||
           fail_as(error, ERROR_ABSENT,
                   "there is a gap in the generations: %" PRIu64 " is neither listed nor compacted "
                   "into this version of the base table, so its rows would be missing",
                   listed.gap.last);
}

// The answer holds for this version of the base table, unless the shard is replaced.
static bool check_none_hidden(ShardCache *cache, const BaseTable *base,
                              const ShardManifest *manifest, uint64_t mark, Error *error) {
    const Pb__Sstable *newest = sstable_listed_up_to(manifest, mark), *unproved;
    uint64_t hash = newest ? key_hash(0, bytes_of_text(newest->path)) : 0;
    HiddenSearch search = {&base->shards->inheritance, &base->snapshot->manifest, manifest, mark,
                           .is_quick = true};
    if (hash != cache->vetted && !sstables_check_none_hidden(&search, &unproved, error))
        return false;
    cache->vetted = hash;
    return true;
}

static bool load_sstables(ShardRows *rows, ShardCache *cache, const BaseTable *base,
                          const ShardManifest *manifest, Arena *arena, Error *error) {
    const uint64_t *mark = mem_wal_compacted_generation(&base->mem_wal, rows->id);
    for (size_t i = manifest->message->n_sstables; i-- > 0;) {
        const Pb__Sstable *entry = manifest->message->sstables[i];
        if (sstable_is_compacted(entry, mark))
            continue;
        const char *directory = sstable_directory_key(manifest->shard, entry->path, arena, error);
        if (!directory || !add_sstable(rows, cache, entry, directory, error))
            return false;
    }
    if (!check_generations(generations_of(manifest->message), mark ? *mark : 0, error) ||
        (mark && !check_none_hidden(cache, base, manifest, *mark, error)))
        return false;
    release_sstables(&cache->sstables);
    for (size_t i = 0; i < rows->sstables.count; i++)
        if (!hold_sstable(&cache->sstables, rows->sstables.items[i], error))
            return false;
    return true;
}

// A backup that was cut short may have its new base table beside the earlier backup's entries.
static bool hide_overtaken_wal(ShardRows *rows, const WalTail *tail, const BaseTable *base,
                               Error *error) {
    uint64_t mark = mem_wal_mark(&base->mem_wal, rows->id);
    if (!shard_is_untouched_backup(tail->manifest.message) ||
        mark < size_max(rows->next_generation, 1) || tail->rows.lowest_generation > mark)
        return true;
    log_prefix_set(&rows->wal, NULL);
    return tail->rows.highest_generation <= mark ||
           fail(error, "the base table has only some of its unflushed rows, since a backup was cut "
                       "short. Run that again");
}

bool shard_rows_load(ShardRows *rows, ShardCache *cache, const BaseTable *base, ShardParts parts,
                     Error *error) {
    Store *store = base->snapshot->store;
    Shard shard = {base->mem_wal.directory, rows->id};
    ShardManifest alone;
    const ShardManifest *manifest = parts.wal ? &cache->tail.manifest : &alone;
    Arena memory = {0};
    release_sstables(&rows->sstables);
    bool ok = parts.wal ? load_wal(rows, cache, base, shard, error)
                        : shard_manifest_read(store, shard, SHARD_MANIFEST_LATEST, &memory, &alone,
                                              error);
    rows->is_backup = ok && (!manifest->message || shard_is_untouched_backup(manifest->message));
    if (ok && manifest->message) {
        rows->next_generation = manifest->message->current_generation;
        ok = ((!parts.sstables || load_sstables(rows, cache, base, manifest, &memory, error)) &&
              (!parts.wal || hide_overtaken_wal(rows, &cache->tail, base, error))) ||
             fail_in_object(error, store, shard_manifest_key(shard, manifest->version).text);
    }
    arena_free(&memory);
    rows->loaded = ok;
    return ok;
}
