// Writes the two files of a B-tree from keys that are already in order.
#include "table/index/btree_write.h"

#include "table/index/file_schema.h"

// Lance assumes runs of 4096 unless the lookup file's metadata says otherwise.
#define RUN_ROWS 8192
#define TEXT_OF(number) #number
#define EXPANDED_TEXT_OF(number) TEXT_OF(number)

enum {
    BLOCK_ROWS = 512
};

static bool append_key(Column *column, const KeyOrder *order, size_t position, Error *error) {
    KeyEntry entry = order->entries[position];
    if (order->keys)
        return column_append_bytes(column, order->keys[entry.row], error);
    if (column->field->type.kind == TYPE_BOOL)
        return column_append_bool(column, entry.rank != 0, error);
    uint64_t value = key_flip_sign(column->field, entry.rank);
    return column_append_fixed(column, &value, 1, error);
}

// Fixed-width values are appended a block at a time, which is several times faster than one by one.
static bool append_block(Batch *data, const KeyOrder *order, size_t count, Error *error) {
    Column *keys = &data->columns[0];
    size_t width = keys->field->type.width;
    uint64_t rows[BLOCK_ROWS], integers[BLOCK_ROWS];
    for (size_t i = 0; i < count; i++) {
        KeyEntry entry = order->entries[data->row_count + i];
        uint64_t value = key_flip_sign(keys->field, entry.rank);
        rows[i] = entry.row;
        memcpy((uint8_t *)integers + i * width, &value, sizeof value); // the next cuts it to width
        if (!width && !append_key(keys, order, data->row_count + i, error))
            return false;
    }
    data->row_count += count;
    return (!width || column_append_fixed(keys, integers, count, error)) &&
           column_append_fixed(&data->columns[1], rows, count, error);
}

static bool fill_data(Batch *data, const KeyOrder *order, Error *error) {
    // Growing by steps would touch twice the memory. The appends report a failure.
    for (size_t i = 0; i < data->schema->field_count; i++)
        buffer_reserve(&data->columns[i].values, order->count * data->columns[i].field->type.width);
    while (data->row_count < order->count)
        if (!append_block(data, order, size_min(order->count - data->row_count, BLOCK_ROWS), error))
            return false;
    return true;
}

static bool fill_lookup(Batch *lookup, const KeyOrder *order, Error *error) {
    for (size_t first = 0; first < order->count; first += RUN_ROWS, lookup->row_count++) {
        size_t last = size_min(first + RUN_ROWS, order->count) - 1;
        uint32_t null_count = 0, run = (uint32_t)lookup->row_count;
        if (!append_key(&lookup->columns[0], order, first, error) ||
            !append_key(&lookup->columns[1], order, last, error) ||
            !column_append_fixed(&lookup->columns[2], &null_count, 1, error) ||
            !column_append_fixed(&lookup->columns[3], &run, 1, error))
            return false;
    }
    return true;
}

static bool write_file(const Schema *schema, bool (*fill)(Batch *, const KeyOrder *, Error *),
                       const KeyOrder *order, DataFileVersion version, Rope *out, Error *error) {
    Batch batch = {0};
    bool ok = batch_init(&batch, schema, error) && fill(&batch, order, error) &&
              data_file_write(schema, &batch, 1, version, out, error);
    batch_free(&batch);
    return ok;
}

bool key_index_write(const Schema *schema, const KeyOrder *order, DataFileVersion version,
                     Rope *pages, Rope *lookup, Error *error) {
    const char *key_type = schema->key_count > 1 ? "binary" : schema->key[0]->logical_type;
    const IndexField page_fields[] = {{"values", key_type, true}, {"ids", "uint64"}};
    const IndexField lookup_fields[] = {{"min", key_type, true},
                                        {"max", key_type, true},
                                        {"null_count", "uint32"},
                                        {"page_idx", "uint32"}};
    const IndexSetting lookup_metadata[] = {{"batch_size", EXPANDED_TEXT_OF(RUN_ROWS)},
                                            {"range_partitioned", "false"}};
    Arena arena = {0};
    Schema page_schema, lookup_schema;
    bool ok = index_schema_build(page_fields, COUNT_OF(page_fields), NULL, 0, &arena, &page_schema,
                                 error) &&
              index_schema_build(lookup_fields, COUNT_OF(lookup_fields), lookup_metadata,
                                 COUNT_OF(lookup_metadata), &arena, &lookup_schema, error) &&
              write_file(&page_schema, fill_data, order, version, pages, error) &&
              write_file(&lookup_schema, fill_lookup, order, version, lookup, error);
    arena_free(&arena);
    return ok;
}
