// Reads the key column of each part, and remembers its highest value with the part.
#include "memwal/view/highest.h"

#include "table/rows/table_rows.h"

typedef struct {
    BaseTable *base;
    const bool *wanted;
    uint64_t rows_left;
    int64_t highest;
} Search;

static void raise_to(Search *search, int64_t key) {
    if (key > search->highest)
        search->highest = key;
}

static bool read_keys(Search *search, RowSource *source, HighestKey *found, Error *error) {
    int64_t highest = INT64_MIN;
    SourceBatch rows;
    while (search->rows_left > 0) {
        if (!row_source_next(source, &rows, error))
            return false;
        if (!rows.batch) {
            *found = (HighestKey){true, highest};
            return true;
        }
        key_raise_highest(rows.batch, 0, &highest);
        search->rows_left -= size_min(search->rows_left, rows.batch->row_count);
    }
    return true;
}

// `sstables` is NULL for the base table.
static bool add_files(Search *search, const PendingSstables *sstables, size_t place, Error *error) {
    Snapshot *snapshot = search->base->snapshot;
    HighestKey *found = sstables ? &sstables->items[place]->highest : &search->base->highest;
    RowSource *source = NULL;
    bool ok = true;
    if (!found->is_known && search->rows_left > 0) {
        ok = sstables ? pending_sstables_open(sstables, place, search->base, false, error) &&
                            sstable_source(&sstables->items[place]->files, search->wanted, &source,
                                           error)
                      : table_rows_open(&snapshot->manifest, &snapshot->schema, search->wanted,
                                        &source, error);
        ok = ok && read_keys(search, source, found, error);
        row_source_close(source);
    }
    raise_to(search, found->is_known ? found->value : INT64_MAX);
    return ok;
}

static bool add_shard(Search *search, const ShardRows *shard, Error *error) {
    raise_to(search, shard->loaded ? row_log_highest_key(shard->wal.log) : INT64_MAX);
    raise_to(search, row_log_highest_key(shard->transaction.log));
    for (size_t place = 0; place < shard->sstables.count; place++)
        if (!add_files(search, &shard->sstables, place, error))
            return false;
    return true;
}

bool view_find_highest_key(View *view, uint64_t most_rows, int64_t *highest, Error *error) {
    const Schema *schema = &view->base->snapshot->schema;
    *highest = INT64_MAX;
    if (!key_is_one_integer(schema))
        return true;
    bool *wanted = calloc(schema->field_count, sizeof *wanted);
    if (!wanted)
        return fail_no_memory(error);
    wanted[key_position(schema, 0)] = true;
    Search search = {&view->cache->base, wanted, most_rows, INT64_MIN};
    bool ok = true;
    for (size_t i = 0; ok && i < view->shards.count; i++)
        ok = add_shard(&search, &view->shards.items[i], error);
    ok = ok && add_files(&search, NULL, 0, error);
    free(wanted);
    if (ok)
        *highest = search.highest;
    return ok;
}
