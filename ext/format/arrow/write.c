// Writes a stream: the schema, at most one record batch, and the end marker.
#include <stdio.h>

#include "format/arrow/arrow.h"
#include "format/arrow/flat_builder.h"
#include "format/arrow/types.h"
#include "format/arrow/wire.h"
#include "util/text.h"
#include "util/vector.h"

#define EXTENSION_NAME_KEY "ARROW:extension:name"

typedef struct {
    Pb__Entry **stored;
    size_t stored_count;
    const ArrowMetadata *extra;
    size_t extra_count;
} Metadata;

typedef struct {
    Bytes bytes;
    bool narrow; // 64-bit offsets, to be written as 32-bit ones
} Piece;

typedef struct {
    Buffer nodes;         // ArrowNode structs, as the header stores them
    Buffer spans;         // and ArrowSpan structs
    VECTOR(Piece) pieces; // one for each span
    size_t size;
    size_t unpadded_size;
    size_t longest; // of its arrays
} Body;

static Bytes entry_value(const Pb__Entry *entry) {
    return (Bytes){entry->value.data, entry->value.len};
}

// A manifest may hold any bytes as a value, but Lance rejects a stream whose strings are not UTF-8.
static bool is_carried_over(const Metadata *metadata, const Pb__Entry *entry) {
    for (size_t i = 0; i < metadata->extra_count; i++)
        if (strcmp(metadata->extra[i].key, entry->key) == 0)
            return false;
    return text_is_utf8(entry_value(entry));
}

static void put_pair(Buffer *out, size_t *link, const char *key, Bytes value) {
    FlatSlot slots[] = {[PAIR_KEY] = FLAT_LINK, [PAIR_VALUE] = FLAT_LINK};
    flat_put_table(out, *link, slots, COUNT_OF(slots));
    flat_put_string(out, slots[PAIR_KEY].link, bytes_of_text(key));
    flat_put_string(out, slots[PAIR_VALUE].link, value);
    *link += FLAT_LINK_SIZE;
}

static void put_metadata(Buffer *out, size_t link, const Metadata *metadata) {
    size_t count = metadata->extra_count;
    for (size_t i = 0; i < metadata->stored_count; i++)
        count += is_carried_over(metadata, metadata->stored[i]);
    link = flat_put_links(out, link, count);
    for (size_t i = 0; i < metadata->stored_count; i++)
        if (is_carried_over(metadata, metadata->stored[i]))
            put_pair(out, &link, metadata->stored[i]->key, entry_value(metadata->stored[i]));
    for (size_t i = 0; i < metadata->extra_count; i++)
        put_pair(out, &link, metadata->extra[i].key, bytes_of_text(metadata->extra[i].value));
}

static void put_field_metadata(Buffer *out, size_t link, const Field *field) {
    ArrowMetadata extra[2];
    Metadata metadata = {.extra = extra};
    char id[16];
    if (field->id >= 0 && !field->is_marker) {
        snprintf(id, sizeof id, "%d", field->id);
        extra[metadata.extra_count++] = (ArrowMetadata){ARROW_FIELD_ID_KEY, id};
    }
    const Pb__Field *message = field->message;
    if (message) {
        metadata.stored = message->metadata;
        metadata.stored_count = message->n_metadata;
        if (message->extension_name[0])
            extra[metadata.extra_count++] =
                (ArrowMetadata){EXTENSION_NAME_KEY, message->extension_name};
    }
    put_metadata(out, link, &metadata);
}

static bool put_fields(Buffer *out, size_t link, const Field *fields, size_t count, Error *error) {
    link = flat_put_links(out, link, count);
    for (size_t i = 0; i < count; i++) {
        const Field *field = &fields[i];
        if (field->read_only)
            return fail(error, "column \"%s\" has the unsupported type %s", field->name,
                        field->logical_type);
        FlatSlot slots[] = {
            [FIELD_NAME] = FLAT_LINK,
            [FIELD_NULLABLE] = {1, field->nullable},
            [FIELD_TYPE_TAG] = {1, arrow_type_tag(&field->type)},
            [FIELD_TYPE] = FLAT_LINK,
            [FIELD_CHILDREN] = FLAT_LINK,
            [FIELD_METADATA] = FLAT_LINK,
        };
        flat_put_table(out, link + i * FLAT_LINK_SIZE, slots, COUNT_OF(slots));
        flat_put_string(out, slots[FIELD_NAME].link, bytes_of_text(field->name));
        arrow_type_write(out, slots[FIELD_TYPE].link, &field->type);
        put_field_metadata(out, slots[FIELD_METADATA].link, field);
        if (!put_fields(out, slots[FIELD_CHILDREN].link, field->children, field->child_count,
                        error))
            return false;
    }
    return true;
}

// Returns the link to the message's header.
static size_t begin_message(Buffer *flat, uint8_t header_kind, size_t body_size) {
    FlatSlot slots[] = {
        [MESSAGE_VERSION] = {2, ARROW_VERSION_5},
        [MESSAGE_HEADER_KIND] = {1, header_kind},
        [MESSAGE_HEADER] = FLAT_LINK,
        [MESSAGE_BODY_SIZE] = {8, (int64_t)body_size},
    };
    flat_put_table(flat, flat_begin(flat), slots, COUNT_OF(slots));
    return slots[MESSAGE_HEADER].link;
}

static void write_prefix(size_t metadata_size, Rope *out) {
    uint32_t prefix[] = {ARROW_CONTINUATION, (uint32_t)metadata_size};
    rope_copy(out, prefix, sizeof prefix);
}

static bool end_message(Buffer *flat, Rope *out, Error *error) {
    buffer_pad(flat, ARROW_ALIGNMENT);
    if (!buffer_check(flat, error))
        return false;
    if (flat->size > INT32_MAX)
        return fail(error, "the schema is too large for an Arrow message");
    write_prefix(flat->size, out);
    rope_copy(out, flat->data, flat->size);
    return true;
}

static bool write_schema(const Schema *schema, const Metadata *metadata, Buffer *flat, Rope *out,
                         Error *error) {
    FlatSlot slots[] = {[SCHEMA_FIELDS] = FLAT_LINK, [SCHEMA_METADATA] = FLAT_LINK};
    flat_put_table(flat, begin_message(flat, HEADER_SCHEMA, 0), slots, COUNT_OF(slots));
    put_metadata(flat, slots[SCHEMA_METADATA].link, metadata);
    return put_fields(flat, slots[SCHEMA_FIELDS].link, schema->fields, schema->field_count,
                      error) &&
           end_message(flat, out, error);
}

static size_t padding_after(size_t size) {
    return (ARROW_ALIGNMENT - size % ARROW_ALIGNMENT) % ARROW_ALIGNMENT;
}

static void plan_piece(Body *body, Bytes bytes, bool narrow) {
    ArrowSpan span = {body->size, narrow ? bytes.size / 2 : bytes.size};
    Piece piece = {bytes, narrow};
    buffer_append(&body->spans, &span, sizeof span);
    body->spans.failed |= !VECTOR_APPEND(&body->pieces, piece);
    body->unpadded_size += span.size;
    body->size += span.size + padding_after(span.size);
}

static bool plan_offsets(Body *body, const Column *column, Error *error) {
    static const uint64_t zero = 0;
    const Field *field = column->field;
    if (!field->type.large && column_offset(column, column->length) > INT32_MAX)
        return fail(error,
                    "column \"%s\" holds more than %d %s in one batch, the most that the type %s "
                    "can address",
                    field->name, INT32_MAX, field->type.kind == TYPE_LIST ? "items" : "bytes",
                    field->logical_type);
    const uint8_t *offsets = column->length ? column->offsets.data : (const uint8_t *)&zero;
    plan_piece(body, (Bytes){offsets, (column->length + 1) * sizeof zero}, !field->type.large);
    return true;
}

static bool plan_columns(Body *body, const Column *columns, size_t count, Error *error) {
    for (size_t i = 0; i < count; i++) {
        const Column *column = &columns[i];
        TypeKind kind = column->field->type.kind;
        ArrowNode node = {column->length, kind == TYPE_NULL ? column->length : column->null_count};
        buffer_append(&body->nodes, &node, sizeof node);
        body->longest = size_max(body->longest, column->length);
        if (kind == TYPE_NULL)
            continue;
        size_t validity_size = column->null_count ? bitmap_size(column->length) : 0;
        plan_piece(body, (Bytes){column->validity.data, validity_size}, false);
        if (type_has_offsets(&column->field->type) && !plan_offsets(body, column, error))
            return false;
        if (kind != TYPE_LIST && kind != TYPE_FIXED_LIST && kind != TYPE_STRUCT)
            plan_piece(body, buffer_bytes(&column->values), false);
        else if (!plan_columns(body, column->children, column->field->child_count, error))
            return false;
    }
    return true;
}

// We must not write what our reader would refuse.
static bool check_backed(const Body *body, Error *error) {
    return body->longest <= 8 * body->unpadded_size + LIMIT_ARROW_UNBACKED_SLOTS ||
           fail_over_limit(error,
                           "one batch holds more than the limit of %zu values of the type null",
                           LIMIT_ARROW_UNBACKED_SLOTS);
}

static void write_narrowed(Bytes offsets, Rope *out) {
    uint32_t chunk[1024];
    for (size_t done = 0, count = offsets.size / sizeof(uint64_t); done < count;) {
        size_t step = size_min(count - done, COUNT_OF(chunk));
        for (size_t i = 0; i < step; i++)
            chunk[i] = (uint32_t)load_u64(offsets.data + (done + i) * sizeof(uint64_t));
        rope_copy(out, chunk, step * sizeof chunk[0]);
        done += step;
    }
}

static bool write_planned(const Body *body, size_t row_count, Buffer *flat, Rope *out,
                          Error *error) {
    FlatSlot slots[] = {
        [BATCH_ROW_COUNT] = {8, (int64_t)row_count},
        [BATCH_NODES] = FLAT_LINK,
        [BATCH_BUFFERS] = FLAT_LINK,
    };
    size_t header = begin_message(flat, HEADER_RECORD_BATCH, body->size);
    flat_put_table(flat, header, slots, COUNT_OF(slots));
    flat_put_structs(flat, slots[BATCH_NODES].link, buffer_bytes(&body->nodes),
                     body->nodes.size / sizeof(ArrowNode));
    flat_put_structs(flat, slots[BATCH_BUFFERS].link, buffer_bytes(&body->spans),
                     body->pieces.count);
    if (!end_message(flat, out, error))
        return false;
    for (size_t i = 0; i < body->pieces.count; i++) {
        const Piece *piece = &body->pieces.items[i];
        if (piece->narrow)
            write_narrowed(piece->bytes, out);
        else
            rope_borrow(out, piece->bytes);
        rope_pad(out, ARROW_ALIGNMENT);
    }
    return true;
}

static bool write_batch(const Batch *batch, Buffer *flat, Rope *out, Error *error) {
    Body body = {0};
    bool ok = plan_columns(&body, batch->columns, batch->schema->field_count, error) &&
              check_backed(&body, error) && buffer_check(&body.nodes, error) &&
              buffer_check(&body.spans, error) &&
              write_planned(&body, batch->row_count, flat, out, error);
    buffer_free(&body.nodes);
    buffer_free(&body.spans);
    VECTOR_FREE(&body.pieces);
    return ok;
}

bool arrow_write_stream(const Schema *schema, const ArrowMetadata *extra, size_t extra_count,
                        const Batch *batch, Rope *out, Error *error) {
    Metadata metadata = {schema->metadata, schema->metadata_count, extra, extra_count};
    Buffer flat = {0};
    buffer_reserve(&flat, 1024);
    bool ok = write_schema(schema, &metadata, &flat, out, error) &&
              (!batch || !batch->row_count || write_batch(batch, &flat, out, error));
    buffer_free(&flat);
    if (ok)
        write_prefix(0, out);
    return ok && rope_check(out, error);
}
