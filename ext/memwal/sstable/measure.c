// Adds up the bytes that Lance would hold in memory for the same batches.
#include "memwal/sstable/measure.h"

enum {
    BYTES_PER_BATCH = 40 // the size of the struct that holds a batch in Lance
};

// Lance counts a bitmap only where something is null, and all of a list's items but only the bytes
// between a string column's first and last offset.
static uint64_t measure_column(const Column *column, SizeRule rule) {
    const Type *type = &column->field->type;
    if (type->kind == TYPE_NULL)
        return 0;
    uint64_t size = (uint64_t)column->length * type->width;
    if (column->null_count)
        size += bitmap_size(column->length);
    if (type->kind == TYPE_BOOL)
        size += bitmap_size(column->length);
    if (type_has_offsets(type))
        size += (column->length + (rule == SIZE_RULE_LANCE_15)) * (type->large ? 8 : 4);
    if (type->kind == TYPE_STRING || type->kind == TYPE_BINARY)
        size += column_offset(column, column->length) - column_offset(column, 0);
    for (size_t i = 0; i < column->field->child_count; i++)
        size += measure_column(&column->children[i], rule);
    return size;
}

Measurement measure_batches(const Batch *batches, size_t count, SizeRule rule) {
    Measurement total = {0};
    for (const Batch *batch = batches; batch < batches + count; batch++) {
        const Schema *schema = batch->schema;
        total.physical_rows += batch->row_count;
        total.in_memory_bytes += BYTES_PER_BATCH;
        for (size_t i = 0; i < schema->field_count; i++)
            total.in_memory_bytes += measure_column(&batch->columns[i], rule);
        for (size_t i = 0; i < schema->key_count; i++)
            total.primary_key_bytes +=
                measure_column(&batch->columns[schema->key[i] - schema->fields], rule);
    }
    return total;
}
