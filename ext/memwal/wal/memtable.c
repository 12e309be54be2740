#include "memwal/wal/memtable.h"

#include "util/limits.h"

void memtable_reset(MemTable *table, uint64_t after) {
    for (size_t i = 0; i < memtable_batch_count(table); i++)
        batch_free(&BUFFER_ITEMS(&table->batches, Batch)[i]);
    buffer_free(&table->batches);
    *table = (MemTable){.after = after, .through = after};
}

bool memtable_adopt(MemTable *table, Batch *batch, Error *error) {
    Batch *slot = BUFFER_PUSH(&table->batches, Batch);
    if (!slot)
        return fail_no_memory(error);
    table->row_count += batch->row_count;
    table->byte_count += batch_memory(batch);
    *slot = *batch;
    *batch = (Batch){0};
    return true;
}

bool memtable_check_limits(const MemTable *table, Error *error) {
    size_t batches = memtable_batch_count(table);
    size_t overhead = batches ? memtable_batch_overhead(memtable_batches(table)->schema) : 0;
    if (table->byte_count + batches * overhead > LIMIT_UNFLUSHED_BYTES)
        return fail(error, "the unflushed rows are over the limit of %zu GiB",
                    LIMIT_UNFLUSHED_BYTES / GIB);
    return true;
}
