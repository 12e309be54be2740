#include "memwal/sstable/key_index.h"

// Lance assumes runs of 4096 unless the lookup file's metadata says otherwise.
#define RUN_ROWS 8192
#define TEXT_OF(number) #number
#define EXPANDED_TEXT_OF(number) TEXT_OF(number)

enum {
    BLOCK_ROWS = 512
};

typedef struct {
    char *name;
    char *logical_type; // NULL: the key's, and nullable
} IndexField;

static const IndexField data_fields[] = {{"values"}, {"ids", "uint64"}};
static const IndexField lookup_fields[] = {
    {"min"}, {"max"}, {"null_count", "uint32"}, {"page_idx", "uint32"}};
static char *const lookup_metadata[][2] = {{"batch_size", EXPANDED_TEXT_OF(RUN_ROWS)},
                                           {"range_partitioned", "false"}};

void key_index_free(KeyIndex *index) {
    rope_free(&index->page_data);
    rope_free(&index->page_lookup);
    batch_free(&index->data);
    batch_free(&index->lookup);
    arena_free(&index->arena);
}

static bool build_schema(const IndexField *fields, size_t count, char *key_type, Arena *arena,
                         Schema *schema, Error *error) {
    Pb__Field *messages = ARENA_ARRAY(arena, Pb__Field, count);
    Pb__Field **pointers = ARENA_ARRAY(arena, Pb__Field *, count);
    if (!messages || !pointers)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        Pb__Field *message = pointers[i] = &messages[i];
        pb__field__init(message);
        message->name = fields[i].name;
        message->logical_type = fields[i].logical_type ? fields[i].logical_type : key_type;
        message->has_id = message->has_parent_id = message->has_nullable = true;
        message->id = (int32_t)i;
        message->parent_id = -1;
        message->nullable = !fields[i].logical_type;
    }
    return schema_build(pointers, count, NULL, 0, arena, schema, error);
}

static bool add_lookup_metadata(Arena *arena, Schema *schema, Error *error) {
    size_t count = COUNT_OF(lookup_metadata);
    Pb__Entry *entries = ARENA_ARRAY(arena, Pb__Entry, count);
    schema->metadata = ARENA_ARRAY(arena, Pb__Entry *, count);
    if (!entries || !schema->metadata)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        char *value = lookup_metadata[i][1];
        pb__entry__init(&entries[i]);
        entries[i].key = lookup_metadata[i][0];
        entries[i].has_value = true;
        entries[i].value = (ProtobufCBinaryData){strlen(value), (uint8_t *)value};
        schema->metadata[schema->metadata_count++] = &entries[i];
    }
    return true;
}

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

bool key_index_build(const Schema *schema, const KeyOrder *order, DataFileVersion version,
                     KeyIndex *index, Error *error) {
    char *key_type = schema->key_count > 1 ? "binary" : schema->key[0]->message->logical_type;
    return build_schema(data_fields, COUNT_OF(data_fields), key_type, &index->arena,
                        &index->data_schema, error) &&
           batch_init(&index->data, &index->data_schema, error) &&
           fill_data(&index->data, order, error) &&
           data_file_write(&index->data_schema, &index->data, 1, version, &index->page_data,
                           error) &&
           build_schema(lookup_fields, COUNT_OF(lookup_fields), key_type, &index->arena,
                        &index->lookup_schema, error) &&
           add_lookup_metadata(&index->arena, &index->lookup_schema, error) &&
           batch_init(&index->lookup, &index->lookup_schema, error) &&
           fill_lookup(&index->lookup, order, error) &&
           data_file_write(&index->lookup_schema, &index->lookup, 1, version, &index->page_lookup,
                           error);
}
