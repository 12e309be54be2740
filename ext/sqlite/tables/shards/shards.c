// lance_shards(uri, manifest): one row for each shard, or for each version of its manifest.
#include "memwal/shard/backlog.h"
#include "memwal/shard/value.h"
#include "sqlite/powers.h"
#include "sqlite/tables/shards/shard_scan.h"

#include <inttypes.h>

enum {
    SHARD_ID,
    MANIFEST_VERSION,
    WRITER_EPOCH,
    STATUS,
    SHARD_SPEC_ID,
    SHARD_VALUE,
    CURRENT_GENERATION,
    REPLAY_AFTER,
    LAST_SEEN,
    COMPACTED_GENERATION,
    SSTABLES,
    PENDING_SSTABLES,
    PENDING_UNMEASURED,
    PENDING_IN_MEMORY_BYTES,
    PENDING_PHYSICAL_ROWS,
    PENDING_PRIMARY_KEY_BYTES,
    UPDATED_AT,
    WAL_TAIL_POSITION,
    UNFLUSHED_ROWS,
};

static const ScanColumn columns[] = {
    [SHARD_ID] = {"shard_id", "TEXT"},
    [MANIFEST_VERSION] = {"manifest_version", "INTEGER"},
    [WRITER_EPOCH] = {"writer_epoch", "INTEGER"},
    [STATUS] = {"status", "TEXT"},
    [SHARD_SPEC_ID] = {"shard_spec_id", "INTEGER"},
    [SHARD_VALUE] = {"shard_value", ""}, // a number or text, so no affinity
    [CURRENT_GENERATION] = {"current_generation", "INTEGER"},
    [REPLAY_AFTER] = {"replay_after_wal_entry_position", "INTEGER"},
    [LAST_SEEN] = {"wal_entry_position_last_seen", "INTEGER"},
    [COMPACTED_GENERATION] = {"compacted_generation", "INTEGER"},
    [SSTABLES] = {"sstables", "INTEGER"},
    [PENDING_SSTABLES] = {"pending_sstables", "INTEGER"},
    [PENDING_UNMEASURED] = {"pending_unmeasured", "INTEGER"},
    [PENDING_IN_MEMORY_BYTES] = {"pending_in_memory_bytes", "INTEGER"},
    [PENDING_PHYSICAL_ROWS] = {"pending_physical_rows", "INTEGER"},
    [PENDING_PRIMARY_KEY_BYTES] = {"pending_primary_key_bytes", "INTEGER"},
    [UPDATED_AT] = {"updated_at", "TEXT"},
    [WAL_TAIL_POSITION] = {"wal_tail_position", "INTEGER"},
    [UNFLUSHED_ROWS] = {"unflushed_rows", "INTEGER"},
};

typedef struct {
    ShardScan shards;
    ShardValues values;
    Prefetch wal_listings; // for the current batch
    WalListing wal;        // of the last shard that needed it
} State;

static bool next(void *opaque, bool *found, Error *error) {
    State *state = opaque;
    if (!shard_scan_next(&state->shards, error))
        return false;
    if (state->shards.item == 0)
        prefetch_free(&state->wal_listings);
    *found = state->shards.manifest != NULL;
    return true;
}

static bool load_wal(State *state, Error *error) {
    const ShardScan *shards = &state->shards;
    if (state->wal.store && shard_id_equal(state->wal.shard.id, shards->manifest->shard.id))
        return true;
    return wal_listing_load(&state->wal, &state->wal_listings, shards->scan->store,
                            shards->walk.batch, shards->item, shards->walk.count, false, error);
}

static bool value_column(State *state, Cell *cell, Error *error) {
    ShardScan *shards = &state->shards;
    ShardValues *values = &state->values;
    if (!values->details &&
        !shard_values_init(values, &shards->table, shards->index.details, error))
        return false;
    // Only the number of a bucket is sure to be no value of a row.
    ShardingKind kind = values->sharding.kind;
    if (!shards->scan->shows_values && kind != SHARDING_BUCKET && kind != SHARDING_UNSHARDED)
        return !power_is_granted(POWER_ROWS) || values->details->n_sharding_specs == 0 ||
               fail_beside_stored_trigger("shard_value", error);
    ShardValue value = shard_value_of(values, shards->manifest);
    if (value.kind == SHARD_VALUE_UNKNOWN && shard_values_are_in_rows(values) &&
        !(load_wal(state, error) && shard_value_from_wal(values, &state->wal, &value, error)))
        return false;
    if (value.kind == SHARD_VALUE_TEXT)
        return cell_bytes(cell, value.text);
    if (value.kind == SHARD_VALUE_SIGNED)
        return cell_integer(cell, (int64_t)value.integer);
    return cell_optional(cell, value.kind == SHARD_VALUE_UNSIGNED, value.integer);
}

static bool wal_column(State *state, int index, Cell *cell, Error *error) {
    WalListing *wal = &state->wal;
    if (!load_wal(state, error))
        return false;
    if (index == WAL_TAIL_POSITION)
        return wal->entries.count == 0 ||
               cell_unsigned(cell, wal->entries.items[wal->entries.count - 1].number);
    uint64_t rows, flushed = state->shards.manifest->message->replay_after;
    return wal_listing_rows_after(wal, flushed, &rows, error) && cell_unsigned(cell, rows);
}

static bool backlog_column(const ShardScan *shards, int index, Cell *cell, Error *error) {
    const ShardManifest *manifest = shards->manifest;
    ShardBacklog backlog;
    if (!shard_backlog(manifest->message, shards->compacted_generation, &backlog, error)) {
        ShardKey key = shard_manifest_key(manifest->shard, manifest->version);
        return fail_in_object(error, shards->scan->store, key.text);
    }
    if (index == PENDING_SSTABLES || index == PENDING_UNMEASURED)
        return cell_unsigned(cell,
                             index == PENDING_SSTABLES ? backlog.sstables : backlog.unmeasured);
    SizeSum sum = index == PENDING_IN_MEMORY_BYTES ? backlog.in_memory_bytes
                  : index == PENDING_PHYSICAL_ROWS ? backlog.physical_rows
                                                   : backlog.primary_key_bytes;
    return cell_optional(cell, sum.known, sum.total);
}

static bool cell_status(Cell *cell, int32_t status) {
    if (status == SHARD_ACTIVE || status == SHARD_SEALED)
        return cell_text(cell, status == SHARD_ACTIVE ? "active" : "sealed");
    return cell_printf(cell, "unknown:%" PRId32, status);
}

static uint64_t place(const void *opaque) {
    const State *state = opaque;
    return state->shards.manifest->version;
}

static bool column(void *opaque, int index, Cell *cell, Error *error) {
    State *state = opaque;
    const ShardScan *shards = &state->shards;
    const Pb__ShardManifest *manifest = shards->manifest->message;
    switch (index) {
    case SHARD_ID:
        return cell_shard_id(cell, shards);
    case MANIFEST_VERSION:
        return cell_unsigned(cell, manifest->version);
    case WRITER_EPOCH:
        return cell_unsigned(cell, manifest->writer_epoch);
    case STATUS:
        return cell_status(cell, manifest->status);
    case SHARD_SPEC_ID:
        return cell_unsigned(cell, manifest->shard_spec_id);
    case SHARD_VALUE:
        return value_column(state, cell, error);
    case CURRENT_GENERATION:
        return cell_unsigned(cell, manifest->current_generation);
    case REPLAY_AFTER:
        return cell_unsigned(cell, manifest->replay_after);
    case LAST_SEEN:
        return cell_unsigned(cell, manifest->last_seen);
    case COMPACTED_GENERATION:
        return !shards->compacted_generation || cell_unsigned(cell, *shards->compacted_generation);
    case SSTABLES:
        return cell_unsigned(cell, manifest->n_sstables);
    case UPDATED_AT:
        return cell_instant(cell, shards->manifest->info.modified);
    case WAL_TAIL_POSITION:
    case UNFLUSHED_ROWS:
        return wal_column(state, index, cell, error);
    default:
        return backlog_column(shards, index, cell, error);
    }
}

// The manifests are read again, so the WAL that goes with them must be too.
static void rewind_scan(void *opaque) {
    State *state = opaque;
    wal_listing_free(&state->wal);
    shard_scan_rewind(&state->shards);
}

static void stop(void *opaque) {
    State *state = opaque;
    wal_listing_free(&state->wal);
    prefetch_free(&state->wal_listings);
    shard_values_free(&state->values);
    shard_scan_stop(&state->shards);
}

const ScanTable shards_table = {
    .name = "lance_shards",
    SCAN_COLUMNS(columns),
    .argument = "manifest",
    .check_argument = shard_scan_check_argument,
    .key = "shard_id",
    .place = place,
    .quotes_values = true,
    .state_size = sizeof(State),
    .start = shard_scan_start,
    .next = next,
    .column = column,
    .rewind = rewind_scan,
    .stop = stop,
};
