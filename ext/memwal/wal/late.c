// Notices a row under a key that a move has left.
#include "memwal/wal/late.h"

#include "columnar/key.h"

static bool note_row(LateMoves *late, const Batch *batch, size_t row, bool ends_move,
                     Error *error) {
    bool is_tombstone = bitmap_get(batch_tombstones(batch), row);
    Bytes key;
    size_t number;
    if (is_tombstone ? !ends_move : !key_set_count(&late->vacated))
        return true;
    if (!key_of_row(batch, row, &late->key, &key, error))
        return false;
    if (is_tombstone)
        return key_set_add(&late->vacated, key, &number, error);
    late->is_retaken |= key_set_contains(&late->vacated, key);
    return true;
}

bool late_moves_note(LateMoves *late, const WalEntry *entry, const MemTable *rows, size_t first,
                     Error *error) {
    for (size_t i = first; i < rows->batches.count; i++) {
        const Batch *batch = &rows->batches.items[i];
        for (size_t row = 0; batch->schema->key_count && row < batch->row_count; row++)
            if (!note_row(late, batch, row, entry->ends_move, error))
                return false;
    }
    return true;
}

void late_moves_free(LateMoves *late) {
    key_set_free(&late->vacated);
    buffer_free(&late->key);
    *late = (LateMoves){0};
}

bool fail_as_restless(const Store *store, Error *error) {
    return fail_as(error, ERROR_CONFLICT,
                   "%s: its shards are flushed, or trade keys, faster than they can be read",
                   store->uri);
}
