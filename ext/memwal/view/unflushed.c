#include "memwal/view/unflushed.h"

#include "memwal/sstable/key_order.h"
#include "util/limits.h"

static size_t shard_count(const Unflushed *rows) {
    return BUFFER_COUNT(&rows->shards, UnflushedShard);
}

static UnflushedShard *shard_at(const Unflushed *rows, size_t index) {
    return &BUFFER_ITEMS(&rows->shards, UnflushedShard)[index];
}

static bool add_committed(Store *store, Unflushed *rows, Error *error) {
    Buffer listed = {0};
    size_t bytes = 0;
    bool ok = shard_list(store, rows->target.index.directory, &listed, error);
    for (size_t i = 0; ok && i < BUFFER_COUNT(&listed, Shard); i++) {
        UnflushedShard *shard = BUFFER_PUSH(&rows->shards, UnflushedShard);
        if (!shard) {
            ok = fail_no_memory(error);
            break;
        }
        Arena arena = {0};
        ShardManifest manifest;
        Shard place = BUFFER_ITEMS(&listed, Shard)[i];
        shard->id = place.id;
        ok = wal_read_unflushed(store, place, &rows->target.schema->stored, &arena, &manifest,
                                &shard->rows, error);
        arena_free(&arena);
        bytes += shard->rows.byte_count;
        if (ok && bytes > LIMIT_UNFLUSHED_BYTES)
            ok = fail(error, "%s: the unflushed rows are over the limit of %zu GiB", store->uri,
                      LIMIT_UNFLUSHED_BYTES / GIB);
    }
    buffer_free(&listed);
    return ok;
}

// A copy, because the statement that reads these rows may go on to add more, or outlive a commit.
static bool add_pending(const ShardWriter *source, Unflushed *rows, Error *error) {
    UnflushedShard *shard = NULL;
    for (size_t i = 0; !shard && i < shard_count(rows); i++)
        if (shard_id_equal(shard_at(rows, i)->id, source->shard.id))
            shard = shard_at(rows, i);
    if (!shard && !(shard = BUFFER_PUSH(&rows->shards, UnflushedShard)))
        return fail_no_memory(error);
    shard->id = source->shard.id;
    Batch copy = {0};
    bool ok = batch_init(&copy, &rows->target.schema->stored, error);
    copy.row_count = source->pending.row_count;
    for (size_t i = 0; ok && i < copy.schema->field_count; i++)
        ok = column_append_range(&copy.columns[i], &source->pending.columns[i], 0, copy.row_count,
                                 error);
    ok = ok && memtable_adopt(&shard->rows, &copy, error);
    batch_free(&copy);
    return ok;
}

bool unflushed_load(const Writer *writer, const WalSchema *expected, Unflushed *rows,
                    Error *error) {
    *rows = (Unflushed){0};
    if (!target_load(writer->store, &rows->target, error) ||
        !target_check_schema(writer->store, &rows->target, expected, error) ||
        (writer->pending_rows > 0 &&
         !target_check_schema(writer->store, &writer->target, expected, error)) ||
        !add_committed(writer->store, rows, error))
        return false;
    for (size_t i = 0; i < writer_shard_count(writer); i++) {
        const ShardWriter *source = writer_shard_at(writer, i);
        if (source->pending.row_count > 0 && !add_pending(source, rows, error))
            return false;
    }
    for (size_t i = 0; i < shard_count(rows); i++) {
        UnflushedShard *shard = shard_at(rows, i);
        if (shard->rows.row_count > 0 &&
            !key_find_superseded(&rows->target.schema->stored, memtable_batches(&shard->rows),
                                 memtable_batch_count(&shard->rows), &shard->superseded, error))
            return false;
    }
    return true;
}

void unflushed_free(Unflushed *rows) {
    for (size_t i = 0; i < shard_count(rows); i++) {
        memtable_reset(&shard_at(rows, i)->rows, 0);
        buffer_free(&shard_at(rows, i)->superseded);
    }
    buffer_free(&rows->shards);
    target_free(&rows->target);
}

void unflushed_advance(const Unflushed *rows, UnflushedCursor *cursor) {
    while (cursor->shard_index < shard_count(rows)) {
        cursor->shard = shard_at(rows, cursor->shard_index);
        if (cursor->batch_index == memtable_batch_count(&cursor->shard->rows)) {
            *cursor = (UnflushedCursor){.shard_index = cursor->shard_index + 1};
            continue;
        }
        const Batch *batch = &memtable_batches(&cursor->shard->rows)[cursor->batch_index];
        if (cursor->next_slot == batch->row_count) {
            cursor->batch_index++;
            cursor->next_slot = 0;
            continue;
        }
        cursor->batch = batch;
        cursor->slot = cursor->next_slot++;
        const Column *tombstones = &batch->columns[batch->schema->field_count - 1];
        if (!bitmap_get(cursor->shard->superseded.data, cursor->next_row++) &&
            !column_integer(tombstones, cursor->slot))
            return;
    }
    cursor->shard = NULL;
}
