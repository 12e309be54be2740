// A late tombstone may be that of a move whose new row no round has seen. But the rows beside it
// may be those of earlier moves. So the copy gets the entry without its tombstones, as a SELECT
// takes it, until the next call brings the whole one.
#include "upkeep/backup/parts.h"

#include "memwal/wal/late.h"
#include "memwal/wal/schema.h"

typedef struct {
    Snapshot *latest;
    WalSchema *schema;
    LateMoves moves; // in the shard at hand
} Sifting;

static uint64_t token_for(Bytes original) {
    return key_hash(0, original) >> 1 | UINT64_C(1) << 62;
}

bool is_stand_in_for(Bytes entry, Bytes original) {
    WalEntry read;
    Error ignored;
    return wal_entry_read(entry, WAL_HEADER, NULL, NULL, &read, &ignored) &&
           read.token == token_for(original);
}

static bool encode(const Sifting *sifting, const WalEntry *entry, const Batch *kept,
                   EntryCopy *copy, Error *error) {
    static const uint8_t end_marker[8] = {0xFF, 0xFF, 0xFF, 0xFF};
    WalLabel label = {entry->epoch, entry->generation, snapshot_version(sifting->latest),
                      token_for(buffer_bytes(&copy->content)), entry->is_synced};
    Rope content = {0};
    bool ok = wal_entry_encode(kept, label, &content, error);
    if (ok)
        rope_flatten(&content, &copy->stand_in);
    // A listing must tell the two apart, and readers stop at the first marker.
    if (copy->stand_in.size == copy->content.size)
        buffer_append(&copy->stand_in, end_marker, sizeof end_marker);
    rope_free(&content);
    return ok && buffer_check(&copy->stand_in, error);
}

static bool sift_entry(Sifting *sifting, EntryCopy *copy, Error *error) {
    const Schema *stored = &sifting->schema->stored;
    MemTable rows = {0};
    Batch kept = {0};
    WalEntry entry;
    bool ok = batch_init(&kept, stored, error) &&
              wal_entry_read_rows(buffer_bytes(&copy->content), copy->written,
                                  &sifting->latest->manifest, stored, &rows, &entry, error) &&
              late_moves_note(&sifting->moves, &entry, &rows, 0, error);
    for (size_t i = 0; ok && i < rows.batches.count; i++) {
        const Batch *batch = &rows.batches.items[i];
        for (size_t row = 0; ok && row < batch->row_count; row++)
            ok = bitmap_get(batch_tombstones(batch), row) ||
                 batch_append_range(&kept, batch, row, 1, error);
    }
    ok = ok && (kept.row_count == entry.row_count || encode(sifting, &entry, &kept, copy, error));
    batch_free(&kept);
    memtable_reset(&rows, 0);
    return ok;
}

// Only our UPDATE moves keys, so rows that only Lance can write are copied as they are.
bool stand_ins_make(State *state, bool *are_enough, Error *error) {
    Sifting sifting = {state->latest};
    if (!wal_schema_create(state->latest->manifest.message, &sifting.schema, error))
        return !error_ends_query(error);
    bool ok = true;
    for (size_t i = 0; ok && *are_enough && i < state->shards.count; i++) {
        ShardCopy *shard = &state->shards.items[i];
        for (size_t j = shard->entries.count - shard->late; ok && j < shard->entries.count; j++)
            ok = sift_entry(&sifting, &shard->entries.items[j], error) ||
                 error->kind == ERROR_UNSUPPORTED ||
                 fail_in_object(error, state->source, shard_key(shard->source.shard).text);
        *are_enough = !sifting.moves.is_retaken;
        late_moves_free(&sifting.moves);
    }
    wal_schema_free(sifting.schema);
    return ok;
}
