#include "memwal/view/unflushed.h"

#include "memwal/sstable/key_order.h"
#include "memwal/wal/tail.h"
#include "util/limits.h"

static bool add_committed(Store *store, MemWalDirectory directory, Unflushed *rows, Error *error) {
    ShardList listed = {0};
    size_t bytes = 0;
    bool ok = shard_list(store, directory, &listed, error);
    for (size_t i = 0; ok && i < listed.count; i++) {
        UnflushedShard *shard = VECTOR_PUSH(&rows->shards);
        if (!shard) {
            ok = fail_no_memory(error);
            break;
        }
        WalTail tail = {0};
        ok = wal_tail_read(&tail, store, listed.items[i], &rows->schema->stored, error);
        *shard = (UnflushedShard){listed.items[i].id, tail.rows};
        tail.rows = (MemTable){0};
        wal_tail_free(&tail);
        bytes += shard->rows.byte_count;
        if (ok && bytes > LIMIT_UNFLUSHED_BYTES)
            ok = fail(error, "%s: the unflushed rows are over the limit of %zu GiB", store->uri,
                      LIMIT_UNFLUSHED_BYTES / GIB);
    }
    VECTOR_FREE(&listed);
    return ok;
}

// A copy, because the statement that reads these rows may go on to add more, or outlive a commit.
static bool add_pending(PendingRows source, Unflushed *rows, Error *error) {
    UnflushedShard *shard = NULL;
    for (size_t i = 0; !shard && i < rows->shards.count; i++)
        if (shard_id_equal(rows->shards.items[i].id, source.shard))
            shard = &rows->shards.items[i];
    if (!shard && !(shard = VECTOR_PUSH(&rows->shards)))
        return fail_no_memory(error);
    shard->id = source.shard;
    Batch copy = {0};
    bool ok = batch_init(&copy, &rows->schema->stored, error);
    copy.row_count = source.batch->row_count;
    for (size_t i = 0; ok && i < copy.schema->field_count; i++)
        ok = column_append_range(&copy.columns[i], &source.batch->columns[i], 0, copy.row_count,
                                 error);
    ok = ok && memtable_adopt(&shard->rows, &copy, error);
    batch_free(&copy);
    return ok;
}

bool unflushed_load(Snapshot *snapshot, const Writer *writer, const WalSchema *expected,
                    Unflushed *rows, Error *error) {
    Store *store = snapshot->store;
    MemWalIndex index;
    *rows = (Unflushed){0};
    if (!mem_wal_require(snapshot, &index, error))
        return false;
    if (!wal_schema_create(snapshot->manifest.message, &rows->schema, error))
        return fail_within(error, "%s", store->uri);
    if (!wal_schema_check_same(rows->schema, expected, store->uri, error) ||
        !writer_check_pending_schema(writer, expected, error) ||
        !add_committed(store, index.directory, rows, error))
        return false;
    for (size_t i = 0; i < writer_pending_shard_count(writer); i++) {
        PendingRows source = writer_pending_rows(writer, i);
        if (source.batch->row_count > 0 && !add_pending(source, rows, error))
            return false;
    }
    for (size_t i = 0; i < rows->shards.count; i++) {
        UnflushedShard *shard = &rows->shards.items[i];
        if (shard->rows.row_count > 0 &&
            !key_find_superseded(&rows->schema->stored, memtable_batches(&shard->rows),
                                 memtable_batch_count(&shard->rows), &shard->superseded, error))
            return false;
    }
    return true;
}

void unflushed_free(Unflushed *rows) {
    for (size_t i = 0; i < rows->shards.count; i++) {
        memtable_reset(&rows->shards.items[i].rows, 0);
        buffer_free(&rows->shards.items[i].superseded);
    }
    VECTOR_FREE(&rows->shards);
    wal_schema_free(rows->schema);
    rows->schema = NULL;
}

void unflushed_advance(const Unflushed *rows, UnflushedCursor *cursor) {
    while (cursor->shard_index < rows->shards.count) {
        cursor->shard = &rows->shards.items[cursor->shard_index];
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
