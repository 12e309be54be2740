// Keeps a row unless a newer SSTable has its key.
#include "upkeep/compact/pass.h"

#include "columnar/key.h"
#include "columnar/key_block.h"

static void start_sstable(Winners *winners, const ListedSstable *sstable) {
    if (sstable == winners->reading)
        return;
    winners->first_of_sstable = key_set_count(&winners->keys);
    if (!winners->reading || winners->reading->shard != sstable->shard)
        winners->first_of_shard = winners->first_of_sstable;
    winners->reading = sstable;
}

// An SSTable that was flushed before its table had a key does not mask its own repeats. Readers
// show them all, so they all stay.
static void note_repeat(Winners *winners, size_t number, uint64_t place) {
    if (place != NO_PLACE)
        winners->places.items[number] = place;
}

// A row that is kept will have the place `place_count`.
static bool judge_key(Winners *winners, Bytes key, bool *kept, Error *error) {
    size_t number;
    uint64_t place = *kept ? winners->place_count : NO_PLACE;
    if (!key_set_add(&winners->keys, key, &number, error))
        return false;
    if (number == winners->places.count)
        return VECTOR_APPEND(&winners->places, place) || fail_no_memory(error);
    if (number >= winners->first_of_sstable) {
        note_repeat(winners, number, place);
        return true;
    }
    *kept = false;
    winners->met_overlap = winners->expects_disjoint && number < winners->first_of_shard;
    return !winners->met_overlap || fail(error, "a key lies in two shards");
}

// `row` lies in the block, or is the first after it.
static bool judge_row(Winners *winners, const SourceBatch *rows, size_t row, KeyBlock *block,
                      bool *kept, Error *error) {
    bool is_hidden = rows->hidden && bitmap_get(rows->hidden, row);
    *kept = !is_hidden && !bitmap_get(rows->tombstones, row);
    if (!rows->batch->schema->key_count)
        return true;
    if (row == block->first + block->count &&
        !(key_block_next(block, rows->batch, error) &&
          key_set_expect(&winners->keys, block->keys, block->count, error)))
        return false;
    if (is_hidden)
        return true;
    if (block->has_null && key_is_null(rows->batch, row))
        return fail(error, "%s has a row whose primary key is NULL", winners->reading->directory);
    return judge_key(winners, block->keys[row - block->first], kept, error);
}

bool winners_judge(Winners *winners, const ListedSstable *from, SourceBatch *rows,
                   bool keeps_losers, Error *error) {
    size_t count = rows->batch->row_count;
    KeyBlock block = {0};
    buffer_truncate(&winners->losers, 0);
    uint8_t *losers = buffer_extend_zeroed(&winners->losers, bitmap_size(count) + 1);
    bool ok = losers || fail_no_memory(error), kept, has_losers = false;
    start_sstable(winners, from);
    for (size_t row = 0; ok && row < count; row++) {
        ok = judge_row(winners, rows, row, &block, &kept, error) &&
             (kept || !keeps_losers || VECTOR_APPEND(&winners->masked, winners->place_count) ||
              fail_no_memory(error));
        winners->place_count += kept || keeps_losers;
        has_losers |= !kept;
        if (!kept)
            bitmap_set(losers, row);
    }
    rows->hidden = has_losers ? losers : NULL;
    key_block_free(&block);
    return ok;
}

void winners_free(Winners *winners) {
    key_set_free(&winners->keys);
    VECTOR_FREE(&winners->places);
    VECTOR_FREE(&winners->masked);
    buffer_free(&winners->losers);
}
