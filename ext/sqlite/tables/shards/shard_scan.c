// Starts and steps the walk over the shard manifests that a query selects.
#include "sqlite/tables/shards/shard_scan.h"

#include "table/table.h"
#include "util/text.h"

static bool parse_argument(const char *argument, ShardSelection *selection) {
    *selection = (ShardSelection){.version = SHARD_MANIFEST_LATEST};
    if (!argument)
        return true;
    selection->all_versions = strcmp(argument, "all") == 0;
    return selection->all_versions ||
           (text_to_u64(bytes_of_text(argument), &selection->version) && selection->version != 0);
}

bool shard_scan_check_argument(const char *argument, Error *error) {
    ShardSelection selection;
    return parse_argument(argument, &selection) ||
           fail(error, "manifest is a shard manifest version or 'all', not '%s'", argument);
}

bool shard_scan_start(void *state, const Scan *scan, Error *error) {
    ShardScan *shards = state;
    shards->scan = scan;
    return table_open(scan->store, NULL, TABLE_READ, &shards->table, error) &&
           mem_wal_index_read(&shards->table, &shards->index, error);
}

void shard_scan_rewind(void *state) {
    ShardScan *shards = state;
    shard_walk_free(&shards->walk);
    shards->walking = false;
    shards->manifest = NULL;
}

void shard_scan_stop(ShardScan *shards) {
    shard_walk_free(&shards->walk);
    manifest_close(&shards->table);
}

static bool start_walk(ShardScan *shards, Error *error) {
    const Scan *scan = shards->scan;
    ShardSelection selection;
    ShardId only;
    shards->walking = true;
    if (!shards->index.details || !parse_argument(scan->argument, &selection) ||
        (scan->narrowed && !shard_directory_name_parse(scan->key_text, &only)))
        return true;
    selection.skip_errors = scan->skip_errors;
    selection.only = scan->narrowed ? &only : NULL;
    return shard_walk_start(&shards->walk, scan->store, shards->index.directory, selection, error);
}

bool shard_scan_next(ShardScan *shards, Error *error) {
    shards->manifest = NULL;
    if (!shards->walking && !start_walk(shards, error))
        return false;
    if (++shards->item >= shards->walk.count) {
        shards->item = 0;
        if (!shard_walk_next(&shards->walk, error))
            return false;
        if (shards->walk.count == 0)
            return true;
    }
    shards->manifest = &shards->walk.batch[shards->item];
    ShardId id = shards->manifest->shard.id;
    shards->shard_id = shard_id_format(id);
    shards->compacted_generation = mem_wal_compacted_generation(&shards->index, id);
    return true;
}
