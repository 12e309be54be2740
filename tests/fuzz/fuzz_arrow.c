// Arrow streams and files. Whatever decodes must encode to a stream that decodes to the same again.
#include "format/arrow/arrow.h"
#include "fuzz.h"

// A field's id is its index. These fit the tables that seeds/arrow.py draws its inputs from.
typedef struct {
    char *name;
    char *logical_type;
    int32_t parent_id;
    bool required;
} Outline;

static const Outline fields[] = {
    {"id", "int64", -1},
    {"name", "string", -1},
    {"score", "double", -1},
    {"vector", "fixed_size_list:float:3", -1},
    {"items", "large_list.struct", -1},
    {"item", "struct", 4},
    {"flag", "bool", 5, .required = true},
    {"blobs", "list", 5},
    {"item", "large_binary", 7},
    {"at", "timestamp:us:UTC", -1},
    {"price", "decimal:128:20:3", -1},
    {"nothing", "null", -1},
    {"row_id", "uint32", -1},
    {"_tombstone", "bool", -1, .required = true},
};

// These can only be decoded.
static const Outline read_only_fields[] = {
    {"word", "dict:string:int8:false", -1},
    {"number", "dict:double:int32:false", -1},
    {"json", "json", -1},
    {"map", "map", -1},
    {"entries", "struct", 3},
    {"key", "string", 4},
    {"value", "int8", 4},
};

static void build_once(const Outline *outline, size_t count, Schema *schema) {
    static Arena arena;
    if (schema->field_count)
        return;
    Pb__Field *messages = ARENA_ARRAY(&arena, Pb__Field, count);
    Pb__Field **list = ARENA_ARRAY(&arena, Pb__Field *, count);
    require(messages && list);
    for (size_t i = 0; i < count; i++) {
        list[i] = &messages[i];
        pb__field__init(list[i]);
        list[i]->name = outline[i].name;
        list[i]->logical_type = outline[i].logical_type;
        list[i]->id = (int32_t)i;
        list[i]->parent_id = outline[i].parent_id;
        list[i]->nullable = !outline[i].required;
    }
    Error error;
    require(schema_build(list, count, NULL, 0, &arena, schema, &error));
}

static const Schema *fixed_schema(void) {
    static Schema schema;
    build_once(fields, COUNT_OF(fields), &schema);
    schema.fields[schema.field_count - 1].is_marker = true;
    return &schema;
}

// Copying follows every offset, as the users of a decoded column do.
static void copy_column(const Column *column) {
    Column copy;
    Error error;
    require(column_init(&copy, column->field, &error) &&
            column_append_range(&copy, column, 0, column->length, &error));
    require(copy.null_count == column->null_count);
    column_free(&copy);
}

static void decode_read_only(ArrowReader *reader) {
    static Schema schema;
    Batch batch;
    Error error;
    build_once(read_only_fields, COUNT_OF(read_only_fields), &schema);
    require(batch_init(&batch, &schema, &error));
    if (arrow_decode_batch(reader, &batch, &error))
        for (size_t i = 0; i < schema.field_count; i++)
            copy_column(&batch.columns[i]);
    batch_free(&batch);
}

static bool recode_batch(ArrowReader *reader, Buffer *stream) {
    const Schema *schema = fixed_schema();
    Batch batch;
    Rope rope = {0};
    Error error;
    require(batch_init(&batch, schema, &error));
    bool decoded = arrow_decode_batch(reader, &batch, &error);
    if (decoded) {
        for (size_t i = 0; i < schema->field_count; i++)
            copy_column(&batch.columns[i]);
        require(arrow_write_stream(schema, NULL, 0, &batch, &rope, &error));
        rope_flatten(&rope, stream);
    }
    rope_free(&rope);
    batch_free(&batch);
    return decoded;
}

static void check_stable(Bytes stream, size_t row_count) {
    ArrowReader *reader;
    Buffer again = {0};
    Error error;
    bool found;
    size_t rows;
    require(arrow_open_stream(stream, &reader, &error));
    require(arrow_next_batch(reader, &found, &rows, &error) && rows == row_count);
    require(!found || (recode_batch(reader, &again) && bytes_equal(stream, buffer_bytes(&again))));
    buffer_free(&again);
    arrow_close(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Bytes bytes = {data, size}, epoch;
    ArrowReader *reader;
    Error error;
    if (!arrow_open_stream(bytes, &reader, &error) && !arrow_open_file(bytes, &reader, &error))
        return 0;
    if (arrow_metadata(reader, "writer_epoch", &epoch))
        require(epoch.size <= size);
    bool found;
    size_t row_count;
    while (arrow_next_batch(reader, &found, &row_count, &error) && found) {
        Buffer stream = {0};
        decode_read_only(reader);
        if (recode_batch(reader, &stream))
            check_stable(buffer_bytes(&stream), row_count);
        buffer_free(&stream);
    }
    arrow_close(reader);
    return 0;
}
