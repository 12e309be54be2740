// Keeps the batches of a MemTable, and hands them out as a row source.
#include "memwal/wal/memtable.h"

#include "util/limits.h"

void memtable_drop_batches(MemTable *table) {
    for (size_t i = 0; i < table->batches.count; i++)
        batch_free(&table->batches.items[i]);
    VECTOR_FREE(&table->batches);
}

void memtable_reset(MemTable *table, uint64_t after) {
    memtable_drop_batches(table);
    *table = (MemTable){.after = after, .through = after};
}

bool memtable_adopt(MemTable *table, Batch *batch, Error *error) {
    if (!VECTOR_APPEND(&table->batches, *batch))
        return fail_no_memory(error);
    table->row_count += batch->row_count;
    table->byte_count += batch_memory(batch);
    *batch = (Batch){0};
    return true;
}

bool memtable_check_limits(const MemTable *table, Error *error) {
    size_t batches = table->batches.count;
    size_t overhead = batches ? memtable_batch_overhead(table->batches.items->schema) : 0;
    if (table->byte_count + batches * overhead > LIMIT_UNFLUSHED_BYTES)
        return fail(error, "the unflushed rows are over the limit of %zu GiB",
                    LIMIT_UNFLUSHED_BYTES / GIB);
    return true;
}

typedef struct {
    RowSource base;
    const MemTable *table;
    const uint8_t *hidden;
    size_t next_batch, batch_count;
    uint64_t next_row;
    Batch batch; // a copy, since the MemTable's own moves when it grows
    Buffer hidden_in_batch;
} MemTableSource;

static bool next_batch(RowSource *base, SourceBatch *rows, Error *error) {
    MemTableSource *source = (MemTableSource *)base;
    *rows = (SourceBatch){.first_row = source->next_row};
    if (source->next_batch == source->batch_count)
        return true;
    source->batch = source->table->batches.items[source->next_batch++];
    source->next_row += source->batch.row_count;
    rows->batch = &source->batch;
    if (!source->hidden)
        return true;
    buffer_truncate(&source->hidden_in_batch, 0);
    uint8_t *bits =
        buffer_extend_zeroed(&source->hidden_in_batch, bitmap_size(source->batch.row_count));
    if (!bits)
        return fail_no_memory(error);
    for (size_t row = 0; row < source->batch.row_count; row++)
        if (bitmap_get(source->hidden, rows->first_row + row))
            bitmap_set(bits, row);
    rows->hidden = bits;
    return true;
}

static void close_source(RowSource *base) {
    buffer_free(&((MemTableSource *)base)->hidden_in_batch);
    free(base);
}

bool memtable_source_open(const MemTable *table, const uint8_t *hidden, RowSource **opened,
                          Error *error) {
    MemTableSource *source = malloc(sizeof *source);
    *opened = source ? &source->base : NULL;
    if (!source)
        return fail_no_memory(error);
    *source = (MemTableSource){{next_batch, close_source}, table, hidden, 0, table->batches.count};
    return true;
}
