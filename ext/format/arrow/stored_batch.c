// Checks a record batch's header, and deals out its buffers to the fields.
#include "format/arrow/stored_batch.h"

typedef struct {
    const StoredBatch *batch;
    size_t next_buffer;
    size_t next_variadic;
} BufferWalk;

static size_t buffer_count(const StoredBatch *batch) {
    return batch->spans.size / sizeof(ArrowSpan);
}

static size_t node_count(const StoredBatch *batch) {
    return batch->nodes.size / sizeof(ArrowNode);
}

ArrowNode stored_batch_node(const StoredBatch *batch, size_t index) {
    ArrowNode node;
    memcpy(&node, batch->nodes.data + index * sizeof node, sizeof node);
    return node;
}

bool stored_batch_buffer(const StoredBatch *batch, size_t index, PackedBuffer *packed,
                         Error *error) {
    ArrowSpan span;
    memcpy(&span, batch->spans.data + index * sizeof span, sizeof span);
    Bytes stored;
    if (!bytes_slice(batch->body, span.offset, span.size, &stored))
        return fail(error, "buffer %zu lies outside its record batch", index);
    return packed_buffer_read(stored, batch->codec, packed, error);
}

static Bytes read_structs(FlatTable table, size_t slot, size_t size) {
    FlatVector vector = flat_vector(table, slot, size);
    return (Bytes){vector.items, vector.count * size};
}

static bool read_codec(FlatTable compression, Codec *codec, Error *error) {
    int64_t number = flat_integer(compression, COMPRESSION_CODEC, 1, CODEC_LZ4);
    if ((number != CODEC_LZ4 && number != CODEC_ZSTD) ||
        flat_integer(compression, COMPRESSION_METHOD, 1, 0) != 0)
        return fail(error, "a record batch has an unsupported kind of compression");
    *codec = compression.at ? (Codec)number : CODEC_NONE;
    return true;
}

static bool measure(StoredBatch *batch, Error *error) {
    size_t stored = 0, plain = 0, longest = batch->row_count;
    for (size_t i = 0; i < buffer_count(batch); i++) {
        PackedBuffer packed;
        if (!stored_batch_buffer(batch, i, &packed, error))
            return false;
        stored += packed.content.size;
        plain += packed.plain_size;
        // Otherwise every column could make us copy the same bytes again.
        if (stored > batch->body.size)
            return fail(error, "the buffers of a record batch overlap");
    }
    for (size_t i = 0; i < node_count(batch); i++)
        longest = size_max(longest, stored_batch_node(batch, i).length);
    batch->unbacked_slots = longest - size_min(longest, plain * 8);
    return true;
}

bool stored_batch_read(FlatTable table, Bytes body, StoredBatch *batch, Error *error) {
    *batch = (StoredBatch){.body = body};
    batch->row_count = (size_t)flat_integer(table, BATCH_ROW_COUNT, 8, 0);
    batch->nodes = read_structs(table, BATCH_NODES, sizeof(ArrowNode));
    batch->spans = read_structs(table, BATCH_BUFFERS, sizeof(ArrowSpan));
    batch->variadic_counts = read_structs(table, BATCH_VARIADIC_COUNTS, sizeof(uint64_t));
    return read_codec(flat_table(table, BATCH_COMPRESSION), &batch->codec, error) &&
           flat_check(table.reader, error) && measure(batch, error);
}

static bool fail_to_fit(Error *error) {
    return fail(error, "a record batch does not have the buffers that its schema calls for");
}

static bool take_buffers(BufferWalk *walk, size_t count) {
    if (count > buffer_count(walk->batch) - walk->next_buffer)
        return false;
    walk->next_buffer += count;
    return true;
}

static bool take_variadic_buffers(BufferWalk *walk) {
    Bytes count;
    return bytes_slice(walk->batch->variadic_counts, walk->next_variadic++ * sizeof(uint64_t),
                       sizeof(uint64_t), &count) &&
           take_buffers(walk, load_u64(count.data));
}

static bool locate(BufferWalk *walk, StoredField *fields, size_t count, Error *error) {
    for (size_t i = 0; i < count; i++) {
        StoredField *field = &fields[i];
        bool indices = field->type.dictionary; // a validity buffer and theirs
        if (!field->type.name && !indices)
            return fail(error, "a stored field has an unknown Arrow type");
        field->first_buffer = walk->next_buffer;
        if (!take_buffers(walk, indices ? 2 : field->type.buffer_count) ||
            (field->type.variadic && !indices && !take_variadic_buffers(walk)))
            return fail_to_fit(error);
        if (!locate(walk, field->children, field->child_count, error))
            return false;
    }
    return true;
}

bool stored_batch_locate(const StoredBatch *batch, StoredSchema *schema, Error *error) {
    BufferWalk walk = {batch};
    if (node_count(batch) != schema->node_count)
        return fail(error, "a record batch has %zu arrays, but its schema calls for %zu",
                    node_count(batch), schema->node_count);
    return locate(&walk, schema->fields, schema->field_count, error) &&
           (walk.next_buffer == buffer_count(batch) || fail_to_fit(error));
}
