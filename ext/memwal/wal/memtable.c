// Keeps the batches of a MemTable, and hands them out as a row source.
#include "memwal/wal/memtable.h"

#include "util/limits.h"

static void drop_batches(MemTable *table) {
    for (size_t i = 0; i < table->batches.count; i++)
        batch_free(&table->batches.items[i]);
    VECTOR_FREE(&table->batches);
}

void memtable_reset(MemTable *table, uint64_t after) {
    drop_batches(table);
    VECTOR_FREE(&table->notes);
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
        return fail_over_limit(error, "the unflushed rows are over the limit of %zu GiB",
                               LIMIT_UNFLUSHED_BYTES / GIB);
    return true;
}

typedef struct {
    RowSource base;
    MemTable *table;
    size_t next_batch;
    uint64_t next_row;
} MemTableSource;

static bool next_batch(RowSource *base, SourceBatch *rows, Error *error) {
    MemTableSource *source = (MemTableSource *)base;
    Batch *batches = source->table->batches.items;
    (void)error;
    *rows = (SourceBatch){.first_row = source->next_row};
    if (source->next_batch > 0)
        batch_free(&batches[source->next_batch - 1]);
    if (source->next_batch == source->table->batches.count)
        return true;
    rows->batch = &batches[source->next_batch++];
    rows->tombstones = batch_tombstones(rows->batch);
    source->next_row += rows->batch->row_count;
    return true;
}

static void close_source(RowSource *base) {
    drop_batches(((MemTableSource *)base)->table);
    free(base);
}

bool memtable_source_open(MemTable *table, RowSource **opened, Error *error) {
    MemTableSource *source = malloc(sizeof *source);
    *opened = source ? &source->base : NULL;
    if (!source)
        return fail_no_memory(error);
    *source = (MemTableSource){{next_batch, close_source}, table, 0, table->row_count};
    for (size_t i = 0; i < table->batches.count; i++)
        source->next_row -= table->batches.items[i].row_count;
    return true;
}
