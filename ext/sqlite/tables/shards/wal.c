// lance_wal(uri): one row for each WAL entry.
#include "memwal/wal/summary.h"
#include "sqlite/tables/shards/shard_scan.h"

enum {
    SHARD_ID,
    POSITION,
    FLUSHED,
    SIZE_BYTES,
    WRITTEN_AT,
    WRITER_EPOCH,
    FENCE,
    ROW_COUNT,
};

static const ScanColumn columns[] = {
    [SHARD_ID] = {"shard_id", "TEXT"},     [POSITION] = {"position", "INTEGER"},
    [FLUSHED] = {"flushed", "INTEGER"},    [SIZE_BYTES] = {"size_bytes", "INTEGER"},
    [WRITTEN_AT] = {"written_at", "TEXT"}, [WRITER_EPOCH] = {"writer_epoch", "INTEGER"},
    [FENCE] = {"fence", "INTEGER"},        [ROW_COUNT] = {"row_count", "INTEGER"},
};

typedef struct {
    ShardScan shards;
    Prefetch listings; // for the current batch
    WalListing wal;
    size_t entry;
} State;

static bool load_wal(State *state, Error *error) {
    const ShardScan *shards = &state->shards;
    bool details = scan_uses(shards->scan, SIZE_BYTES) || scan_uses(shards->scan, WRITTEN_AT);
    if (shards->item == 0)
        prefetch_free(&state->listings);
    state->entry = 0;
    return wal_listing_load(&state->wal, &state->listings, shards->scan->store, shards->walk.batch,
                            shards->item, shards->walk.count, details, error) ||
           scan_skips(shards->scan, error);
}

static bool next(void *opaque, bool *found, Error *error) {
    State *state = opaque;
    state->entry++;
    while (!state->shards.manifest || state->entry == state->wal.entries.count) {
        if (!shard_scan_next(&state->shards, error))
            return false;
        if (!state->shards.manifest)
            return true;
        if (!load_wal(state, error))
            return false;
    }
    *found = true;
    return true;
}

static bool content_column(State *state, int index, Cell *cell, Error *error) {
    WalEntry entry;
    bool exists;
    if (!wal_listing_entry(&state->wal, state->entry, &exists, &entry, error))
        return false;
    if (index == WRITER_EPOCH)
        return cell_optional(cell, entry.has_epoch, entry.epoch);
    return cell_optional(cell, exists, index == FENCE ? entry.is_fence : entry.row_count);
}

static uint64_t place(const void *opaque) {
    const State *state = opaque;
    return state->wal.entries.items[state->entry].number;
}

static bool column(void *opaque, int index, Cell *cell, Error *error) {
    State *state = opaque;
    const NumberedFile *entry = &state->wal.entries.items[state->entry];
    switch (index) {
    case SHARD_ID:
        return cell_shard_id(cell, &state->shards);
    case POSITION:
        return cell_unsigned(cell, entry->number);
    case FLUSHED:
        return cell_integer(cell, entry->number <= state->shards.manifest->message->replay_after);
    case SIZE_BYTES:
        return cell_unsigned(cell, entry->info.size);
    case WRITTEN_AT:
        return cell_instant(cell, entry->info.modified);
    default:
        return content_column(state, index, cell, error);
    }
}

static void stop(void *opaque) {
    State *state = opaque;
    wal_listing_free(&state->wal);
    prefetch_free(&state->listings);
    shard_scan_stop(&state->shards);
}

const ScanTable wal_table = {
    .name = "lance_wal",
    SCAN_COLUMNS(columns),
    .key = "shard_id",
    .place = place,
    .state_size = sizeof(State),
    .start = shard_scan_start,
    .next = next,
    .column = column,
    .rewind = shard_scan_rewind,
    .stop = stop,
};
