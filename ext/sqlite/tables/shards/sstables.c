// lance_sstables(uri, manifest): one row for each SSTable entry of a shard manifest.
#include "memwal/shard/backlog.h"
#include "memwal/sstable/contents.h"
#include "sqlite/tables/shards/shard_scan.h"
#include "store/uri.h"

enum {
    SHARD_ID,
    MANIFEST_VERSION,
    WRITER_EPOCH,
    GENERATION,
    PATH,
    IN_MEMORY_BYTES,
    PHYSICAL_ROWS,
    PRIMARY_KEY_BYTES,
    COMPACTED,
    DISK_BYTES,
    LIVE_ROWS,
    FLUSHED_AT,
    SSTABLE_URI,
    STORED_ROWS,
};

static const ScanColumn columns[] = {
    [SHARD_ID] = {"shard_id", "TEXT"},
    [MANIFEST_VERSION] = {"manifest_version", "INTEGER"},
    [WRITER_EPOCH] = {"writer_epoch", "INTEGER"},
    [GENERATION] = {"generation", "INTEGER"},
    [PATH] = {"path", "TEXT"},
    [IN_MEMORY_BYTES] = {"in_memory_bytes", "INTEGER"},
    [PHYSICAL_ROWS] = {"physical_rows", "INTEGER"},
    [PRIMARY_KEY_BYTES] = {"primary_key_bytes", "INTEGER"},
    [COMPACTED] = {"compacted", "INTEGER"},
    [DISK_BYTES] = {"disk_bytes", "INTEGER"},
    [LIVE_ROWS] = {"live_rows", "INTEGER"},
    [FLUSHED_AT] = {"flushed_at", "TEXT"},
    [SSTABLE_URI] = {"sstable_uri", "TEXT"},
    [STORED_ROWS] = {"stored_rows", "INTEGER"},
};

typedef struct {
    ShardScan shards;
    size_t entry;                // in the current manifest
    size_t row_in_batch;         // among the entries of all the manifests of the batch
    VECTOR(ShardSstable) listed; // those entries, once a column needs their directories
    SstableContents contents;
} State;

static bool next(void *opaque, bool *found, Error *error) {
    State *state = opaque;
    ShardScan *shards = &state->shards;
    state->entry++;
    state->row_in_batch++;
    while (!shards->manifest || state->entry == shards->manifest->message->n_sstables) {
        if (!shard_scan_next(shards, error))
            return false;
        if (!shards->manifest)
            return true;
        state->entry = 0;
        if (shards->item == 0) {
            state->row_in_batch = 0;
            state->listed.count = 0;
            sstable_contents_free(&state->contents);
        }
    }
    *found = true;
    return true;
}

static bool list_batch(State *state, Error *error) {
    const ShardWalk *walk = &state->shards.walk;
    for (const ShardManifest *manifest = walk->batch; manifest < walk->batch + walk->count;
         manifest++) {
        for (size_t i = 0; i < manifest->message->n_sstables; i++) {
            ShardSstable listed = {manifest, manifest->message->sstables[i]};
            if (!VECTOR_APPEND(&state->listed, listed))
                return fail_no_memory(error);
        }
    }
    return true;
}

// Kept apart, so that the cheap columns do not pay for its stack frame.
__attribute__((noinline)) static bool directory_column(State *state, int index, Cell *cell,
                                                       Error *error) {
    if (state->listed.count == 0 && !list_batch(state, error))
        return false;
    Store *store = state->shards.scan->store;
    const ShardSstable *list = state->listed.items;
    size_t row = state->row_in_batch, count = state->listed.count;
    Count bytes;
    if (index == DISK_BYTES)
        return sstable_disk_bytes(&state->contents, store, list, row, count, &bytes, error) &&
               cell_optional(cell, !bytes.unknown, bytes.value);
    SstableCommit commit;
    if (!sstable_commit(&state->contents, store, list, row, count, &commit, error))
        return false;
    if (index == FLUSHED_AT)
        return !commit.has_time || cell_instant(cell, commit.flushed_at);
    Count rows = index == LIVE_ROWS ? commit.live_rows : commit.physical_rows;
    return cell_optional(cell, !rows.unknown, rows.value);
}

// NULL for a path that would lead out of the shard.
static bool uri_column(const ShardScan *shards, const Pb__Sstable *entry, Cell *cell,
                       Error *error) {
    Arena arena = {0};
    const char *key = sstable_directory_key(shards->manifest->shard, entry->path, &arena, error);
    const char *uri = key ? uri_join(shards->scan->store->uri, key, &arena) : NULL;
    bool ok = key ? uri || fail_no_memory(error) : !error_ends_query(error);
    cell_text(cell, uri);
    arena_free(&arena);
    return ok;
}

static uint64_t place(const void *opaque) {
    const State *state = opaque;
    return state->shards.manifest->version << 32 | state->entry;
}

static bool column(void *opaque, int index, Cell *cell, Error *error) {
    State *state = opaque;
    const Pb__ShardManifest *manifest = state->shards.manifest->message;
    const Pb__Sstable *entry = manifest->sstables[state->entry];
    switch (index) {
    case SHARD_ID:
        return cell_shard_id(cell, &state->shards);
    case MANIFEST_VERSION:
        return cell_unsigned(cell, manifest->version);
    case WRITER_EPOCH:
        return cell_unsigned(cell, manifest->writer_epoch);
    case GENERATION:
        return cell_unsigned(cell, entry->generation);
    case PATH:
        return cell_text(cell, entry->path);
    case IN_MEMORY_BYTES:
        return cell_optional(cell, entry->has_in_memory_bytes, entry->in_memory_bytes);
    case PHYSICAL_ROWS:
        return cell_optional(cell, entry->has_physical_rows, entry->physical_rows);
    case PRIMARY_KEY_BYTES:
        return cell_optional(cell, entry->has_primary_key_bytes, entry->primary_key_bytes);
    case SSTABLE_URI:
        return uri_column(&state->shards, entry, cell, error);
    case COMPACTED:
        return cell_integer(cell, sstable_is_compacted(entry, state->shards.compacted_generation));
    default:
        return directory_column(state, index, cell, error);
    }
}

static void stop(void *opaque) {
    State *state = opaque;
    sstable_contents_free(&state->contents);
    VECTOR_FREE(&state->listed);
    shard_scan_stop(&state->shards);
}

const ScanTable sstables_table = {
    .name = "lance_sstables",
    SCAN_COLUMNS(columns),
    .argument = "manifest",
    .check_argument = shard_scan_check_argument,
    .key = "shard_id",
    .place = place,
    .state_size = sizeof(State),
    .start = shard_scan_start,
    .next = next,
    .column = column,
    .rewind = shard_scan_rewind,
    .stop = stop,
};
