// Keeps a row unless a newer SSTable has its key.
#include "memwal/upkeep/compact/winners.h"

#include "columnar/key.h"

static void start_sstable(Winners *winners, const ListedSstable *sstable) {
    winners->first_of_sstable = key_set_count(&winners->keys);
    if (!winners->reading || winners->reading->shard != sstable->shard)
        winners->first_of_shard = winners->first_of_sstable;
    winners->reading = sstable;
}

// An SSTable that was flushed before its table had a key does not mask its own repeats.
static bool replace_own_row(Winners *winners, size_t number, uint64_t place, Error *error) {
    uint64_t earlier = winners->places.items[number];
    winners->places.items[number] = place;
    return earlier == NO_PLACE || VECTOR_APPEND(&winners->masked, earlier) || fail_no_memory(error);
}

bool winners_judge_row(Winners *winners, const ListedSstable *from, const SourceBatch *rows,
                       size_t row, bool *kept, Error *error) {
    bool is_tombstone = bitmap_get(rows->tombstones, row);
    bool is_hidden = rows->hidden && bitmap_get(rows->hidden, row);
    *kept = !is_hidden && !is_tombstone;
    if (is_hidden || !rows->batch->schema->key_count)
        return true;
    if (from != winners->reading)
        start_sstable(winners, from);
    if (key_is_null(rows->batch, row))
        return fail(error, "%s has a row whose primary key is NULL", from->directory);
    Bytes key;
    size_t number;
    uint64_t place = is_tombstone ? NO_PLACE : winners->place_count;
    if (!key_of_row(rows->batch, row, &winners->scratch, &key, error) ||
        !key_set_add(&winners->keys, key, &number, error))
        return false;
    if (number == winners->places.count)
        return VECTOR_APPEND(&winners->places, place) || fail_no_memory(error);
    if (number >= winners->first_of_sstable)
        return replace_own_row(winners, number, place, error);
    *kept = false;
    winners->met_overlap = winners->expects_disjoint && number < winners->first_of_shard;
    return !winners->met_overlap || fail(error, "a key lies in two shards");
}

static bool append_rows(const Batch *source, size_t start, size_t end, Batch *out, Error *error) {
    for (size_t i = 0; start < end && i < out->schema->field_count; i++)
        if (!column_append_range(&out->columns[i], &source->columns[i], start, end - start, error))
            return false;
    out->row_count += end - start;
    return true;
}

bool winners_take_batch(Winners *winners, const ListedSstable *from, const SourceBatch *rows,
                        Batch *out, Error *error) {
    size_t start = 0; // of the run of kept rows
    for (size_t row = 0; row < rows->batch->row_count; row++) {
        bool kept;
        if (!winners_judge_row(winners, from, rows, row, &kept, error) ||
            (!kept && !append_rows(rows->batch, start, row, out, error)))
            return false;
        winners->place_count += kept;
        start = kept ? start : row + 1;
    }
    return append_rows(rows->batch, start, rows->batch->row_count, out, error);
}

void winners_free(Winners *winners) {
    key_set_free(&winners->keys);
    VECTOR_FREE(&winners->places);
    VECTOR_FREE(&winners->masked);
    buffer_free(&winners->scratch);
    *winners = (Winners){0};
}
