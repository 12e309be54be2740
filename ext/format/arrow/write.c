// Writes a stream: the schema, at most one record batch after its dictionaries, and the end marker.
#include <stdio.h>

#include "columnar/indexed.h"
#include "columnar/value/jsonb.h"
#include "format/arrow/arrow.h"
#include "format/arrow/flat_builder.h"
#include "format/arrow/types.h"
#include "format/arrow/wire.h"
#include "util/text.h"
#include "util/vector.h"

#define EXTENSION_NAME_KEY "ARROW:extension:name"
#define EXTENSION_METADATA_KEY "ARROW:extension:metadata"

typedef struct {
    Pb__Entry **stored;
    size_t stored_count;
    const ArrowMetadata *extra;
    size_t extra_count;
} Metadata;

typedef struct {
    Bytes bytes;
    bool narrow;  // 64-bit offsets, to be written as 32-bit ones
    bool is_copy; // in the body's memory, so the stream cannot borrow it
} Piece;

typedef struct {
    Buffer nodes;         // ArrowNode structs, as the header stores them
    Buffer spans;         // and ArrowSpan structs
    VECTOR(Piece) pieces; // one for each span
    size_t size;
    size_t unpadded_size;
    size_t longest; // of its arrays

    Rope *out;            // takes each dictionary as it is met
    int64_t dictionaries; // how many there were, and so the id of the next
    bool copies;          // the column at hand was made for the stream, and will not last
    Arena memory;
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
    ArrowMetadata extra[3];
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
    } else if (field->storage == STORAGE_BFLOAT16) {
        extra[metadata.extra_count++] = (ArrowMetadata){EXTENSION_NAME_KEY, BFLOAT16_NAME};
        extra[metadata.extra_count++] = (ArrowMetadata){EXTENSION_METADATA_KEY, ""};
    }
    put_metadata(out, link, &metadata);
}

static void put_encoding(Buffer *out, size_t link, const Field *field, int64_t id) {
    FlatSlot slots[] = {[ENCODING_ID] = {8, id}, [ENCODING_INDEX_TYPE] = FLAT_LINK};
    Type index = dictionary_index_type(field);
    flat_put_table(out, link, slots, COUNT_OF(slots));
    arrow_type_write(out, slots[ENCODING_INDEX_TYPE].link, &index);
}

static bool put_fields(Buffer *out, size_t link, const Field *fields, size_t count,
                       int64_t *dictionaries, Error *error) {
    link = flat_put_links(out, link, count);
    for (size_t i = 0; i < count; i++) {
        const Field *field = &fields[i];
        if (field->read_only)
            return fail(error, "column \"%s\" has the unsupported type %s", field->name,
                        field->logical_type);
        FlatSlot slots[] = {
            [FIELD_NAME] = FLAT_LINK,
            [FIELD_NULLABLE] = {1, field->nullable},
            [FIELD_TYPE_TAG] = {1, arrow_type_tag(field)},
            [FIELD_TYPE] = FLAT_LINK,
            [FIELD_DICTIONARY] = FLAT_LINK_IF(field->storage == STORAGE_DICTIONARY),
            [FIELD_CHILDREN] = FLAT_LINK,
            [FIELD_METADATA] = FLAT_LINK,
        };
        flat_put_table(out, link + i * FLAT_LINK_SIZE, slots, COUNT_OF(slots));
        flat_put_string(out, slots[FIELD_NAME].link, bytes_of_text(field->name));
        arrow_type_write(out, slots[FIELD_TYPE].link, &field->type);
        if (field->storage == STORAGE_DICTIONARY)
            put_encoding(out, slots[FIELD_DICTIONARY].link, field, (*dictionaries)++);
        put_field_metadata(out, slots[FIELD_METADATA].link, field);
        if (!put_fields(out, slots[FIELD_CHILDREN].link, field->children, field->child_count,
                        dictionaries, error))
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
                      &(int64_t){0}, error) &&
           end_message(flat, out, error);
}

static size_t padding_after(size_t size) {
    return (ARROW_ALIGNMENT - size % ARROW_ALIGNMENT) % ARROW_ALIGNMENT;
}

static void plan_piece(Body *body, Bytes bytes, bool narrow) {
    ArrowSpan span = {body->size, narrow ? bytes.size / 2 : bytes.size};
    Piece piece = {bytes, narrow, body->copies};
    if (piece.is_copy) {
        piece.bytes.data = (const uint8_t *)arena_copy(&body->memory, bytes);
        body->spans.failed |= !piece.bytes.data;
    }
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

static bool plan_column(Body *body, const Column *column, Error *error);
static bool write_body(Body *body, const Column *columns, size_t count, size_t length,
                       const int64_t *dictionary, Error *error);

static bool plan_copy(Body *body, const Column *column, Error *error) {
    body->copies = true;
    bool ok = plan_column(body, column, error);
    body->copies = false;
    return ok;
}

static bool plan_json(Body *body, const Column *column, Error *error) {
    Column stored;
    bool ok = jsonb_from_column(column, &stored, error) && plan_copy(body, &stored, error);
    column_free(&stored);
    return ok;
}

static bool plan_dictionary(Body *body, const Column *column, Error *error) {
    Indexed indexed;
    int64_t id = body->dictionaries++;
    bool ok = indexed_build(&indexed, column, NULL_AS_NULL, error) &&
              (indexed.fits || dictionary_refuse(column->field, "one commit to a shard", error)) &&
              write_body(&(Body){.out = body->out, .copies = true}, &indexed.items, 1,
                         indexed.items.length, &id, error) &&
              plan_copy(body, &indexed.indices, error);
    indexed_free(&indexed);
    return ok;
}

static bool plan_column(Body *body, const Column *column, Error *error) {
    const Field *field = column->field;
    TypeKind kind = field->type.kind;
    if (field->storage == STORAGE_JSON)
        return plan_json(body, column, error);
    if (field->storage == STORAGE_DICTIONARY)
        return plan_dictionary(body, column, error);
    ArrowNode node = {column->length, kind == TYPE_NULL ? column->length : column->null_count};
    buffer_append(&body->nodes, &node, sizeof node);
    body->longest = size_max(body->longest, column->length);
    if (kind == TYPE_NULL)
        return true;
    size_t validity_size = column->null_count ? bitmap_size(column->length) : 0;
    plan_piece(body, (Bytes){column->validity.data, validity_size}, false);
    if (type_has_offsets(&field->type) && !plan_offsets(body, column, error))
        return false;
    if (!field->child_count)
        plan_piece(body, buffer_bytes(&column->values), false);
    for (size_t i = 0; i < field->child_count; i++) {
        Column child = column->children[i];
        if (field->storage == STORAGE_PACKED) // Lance cannot flush a null there, even under a null
            child.null_count = 0;
        if (!plan_column(body, &child, error))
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

// `dictionary` is the id of the one whose items these are, or NULL.
static bool write_planned(const Body *body, size_t row_count, const int64_t *dictionary,
                          Buffer *flat, Error *error) {
    Rope *out = body->out;
    FlatSlot slots[] = {
        [BATCH_ROW_COUNT] = {8, (int64_t)row_count},
        [BATCH_NODES] = FLAT_LINK,
        [BATCH_BUFFERS] = FLAT_LINK,
    };
    size_t header =
        begin_message(flat, dictionary ? HEADER_DICTIONARY_BATCH : HEADER_RECORD_BATCH, body->size);
    if (dictionary) {
        FlatSlot outer[] = {[DICTIONARY_ID] = {8, *dictionary}, [DICTIONARY_BATCH] = FLAT_LINK};
        flat_put_table(flat, header, outer, COUNT_OF(outer));
        header = outer[DICTIONARY_BATCH].link;
    }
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
        else if (piece->is_copy)
            rope_copy(out, piece->bytes.data, piece->bytes.size);
        else
            rope_borrow(out, piece->bytes);
        rope_pad(out, ARROW_ALIGNMENT);
    }
    return true;
}

// Frees the body.
static bool write_body(Body *body, const Column *columns, size_t count, size_t length,
                       const int64_t *dictionary, Error *error) {
    Buffer flat = {0};
    bool ok = true;
    buffer_reserve(&flat, 1024);
    for (size_t i = 0; ok && i < count; i++)
        ok = plan_column(body, &columns[i], error);
    ok = ok && check_backed(body, error) && buffer_check(&body->nodes, error) &&
         buffer_check(&body->spans, error) && write_planned(body, length, dictionary, &flat, error);
    buffer_free(&flat);
    buffer_free(&body->nodes);
    buffer_free(&body->spans);
    VECTOR_FREE(&body->pieces);
    arena_free(&body->memory);
    return ok;
}

bool arrow_write_stream(const Schema *schema, const ArrowMetadata *extra, size_t extra_count,
                        const Batch *batch, Rope *out, Error *error) {
    Metadata metadata = {schema->metadata, schema->metadata_count, extra, extra_count};
    Buffer flat = {0};
    buffer_reserve(&flat, 1024);
    bool ok = write_schema(schema, &metadata, &flat, out, error);
    buffer_free(&flat);
    if (ok && batch && batch->row_count)
        ok = write_body(&(Body){.out = out}, batch->columns, batch->schema->field_count,
                        batch->row_count, NULL, error);
    if (ok)
        write_prefix(0, out);
    return ok && rope_check(out, error);
}
