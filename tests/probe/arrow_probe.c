// Lets the tests send Arrow data through our reader and back out through our writers.
#include "format/arrow/arrow.h"
#include "format/lance_file/write/data_file.h"
#include "probe.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    char *name;
    char *logical_type;
    int32_t id;
    int32_t parent_id;
    bool nullable;
} ProbeField;

typedef void (*StreamSink)(const uint8_t *stream, size_t size);

// Hands each batch to `sink` as a WAL entry of its own. `message` has the size of an Error's.
PROBE bool probe_arrow_recode(const ProbeField *fields, size_t field_count, const uint8_t *data,
                              size_t size, bool is_file, StreamSink sink, char *message);

// Hands `sink` one data file of that minor version, with the rows of all the stream's batches.
PROBE bool probe_arrow_to_data_file(const ProbeField *fields, size_t field_count,
                                    const uint8_t *data, size_t size, DataFileVersion version,
                                    StreamSink sink, char *message);

static void pour(const Rope *rope, StreamSink sink) {
    Buffer flat = {0};
    rope_flatten(rope, &flat);
    sink(flat.data, flat.size);
    buffer_free(&flat);
}

static bool build_schema(const ProbeField *fields, size_t count, Arena *arena, Schema *schema,
                         Error *error) {
    Pb__Field *messages = ARENA_ARRAY(arena, Pb__Field, count);
    Pb__Field **list = ARENA_ARRAY(arena, Pb__Field *, count);
    if (!messages || !list)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        list[i] = &messages[i];
        pb__field__init(list[i]);
        list[i]->has_id = list[i]->has_parent_id = list[i]->has_nullable = true;
        list[i]->name = fields[i].name;
        list[i]->logical_type = fields[i].logical_type;
        list[i]->id = fields[i].id;
        list[i]->parent_id = fields[i].parent_id;
        list[i]->nullable = fields[i].nullable;
    }
    if (!schema_build(list, count, NULL, 0, arena, schema, error))
        return false;
    for (size_t i = 0; i < schema->field_count; i++)
        schema->fields[i].is_marker = strcmp(schema->fields[i].name, "_tombstone") == 0;
    return true;
}

static bool recode_batch(ArrowReader *reader, const Schema *schema, StreamSink sink, Error *error) {
    const ArrowMetadata epoch = {"writer_epoch", "1"};
    Batch batch = {0};
    Rope rope = {0};
    bool ok = batch_init(&batch, schema, error) && arrow_decode_batch(reader, &batch, error) &&
              arrow_write_stream(schema, &epoch, 1, &batch, &rope, error);
    if (ok)
        pour(&rope, sink);
    rope_free(&rope);
    batch_free(&batch);
    return ok;
}

static bool recode(Bytes bytes, bool is_file, const Schema *schema, StreamSink sink, Error *error) {
    ArrowReader *reader;
    bool ok = (is_file ? arrow_open_file : arrow_open_stream)(bytes, &reader, error);
    size_t row_count;
    for (bool found = true; ok && found;)
        ok = arrow_next_batch(reader, &found, &row_count, error) &&
             (!found || recode_batch(reader, schema, sink, error));
    arrow_close(reader);
    return ok;
}

bool probe_arrow_recode(const ProbeField *fields, size_t field_count, const uint8_t *data,
                        size_t size, bool is_file, StreamSink sink, char *message) {
    Arena arena = {0};
    Schema schema;
    Error error = {0};
    // A block of the exact size, so that a sanitizer sees any read past the end.
    uint8_t *copy = malloc(size_max(size, 1));
    bool ok = copy && build_schema(fields, field_count, &arena, &schema, &error) &&
              recode((Bytes){memcpy(copy, data, size), size}, is_file, &schema, sink, &error);
    snprintf(message, sizeof error.message, "%s", error.message);
    free(copy);
    arena_free(&arena);
    return ok;
}

bool probe_arrow_to_data_file(const ProbeField *fields, size_t field_count, const uint8_t *data,
                              size_t size, DataFileVersion version, StreamSink sink,
                              char *message) {
    Arena arena = {0};
    Schema schema;
    Error error = {0};
    ArrowReader *reader = NULL;
    VECTOR(Batch) batches = {0};
    Rope file = {0};
    bool found, ok = build_schema(fields, field_count, &arena, &schema, &error) &&
                     arrow_open_stream((Bytes){data, size}, &reader, &error);
    size_t row_count;
    while (ok && (ok = arrow_next_batch(reader, &found, &row_count, &error)) && found) {
        Batch *batch = VECTOR_PUSH(&batches);
        ok = batch && batch_init(batch, &schema, &error) &&
             arrow_decode_batch(reader, batch, &error);
    }
    ok = ok && data_file_write(&schema, batches.items, batches.count, version, &file, &error);
    if (ok)
        pour(&file, sink);
    snprintf(message, sizeof error.message, "%s", error.message);
    rope_free(&file);
    for (size_t i = 0; i < batches.count; i++)
        batch_free(&batches.items[i]);
    VECTOR_FREE(&batches);
    arrow_close(reader);
    arena_free(&arena);
    return ok;
}
