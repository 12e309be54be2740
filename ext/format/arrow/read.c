// The framing of streams and files: from one message to the next.
#include <stdlib.h>

#include "format/arrow/arrow.h"
#include "format/arrow/decode.h"

enum {
    MAGIC_SIZE = sizeof ARROW_FILE_MAGIC - 1,
    FILE_TRAILER_SIZE = sizeof(uint32_t) + MAGIC_SIZE, // the footer's size, and the magic again
};

struct ArrowReader {
    Bytes bytes;
    size_t position; // after the last message that was read
    bool is_file;
    Bytes blocks; // of a file: an ArrowBlock for each batch still to be read
    Arena arena;
    StoredSchema schema;
    bool has_batch;
    StoredBatch batch;
    size_t unbacked_slots;
    Decoder decoder;
};

typedef struct {
    bool found; // false at the end of a stream
    FlatReader flat;
    int64_t version;
    int64_t header_kind;
    FlatTable header;
    Bytes body;
} Message;

static bool take(ArrowReader *reader, uint64_t size, Bytes *part, Error *error) {
    if (!bytes_slice(reader->bytes, reader->position, size, part))
        return fail(error, "the Arrow data is cut short: %zu bytes are needed at offset %zu of %zu",
                    (size_t)size, reader->position, reader->bytes.size);
    reader->position += size;
    return true;
}

static bool check_version(int64_t version, Error *error) {
    return version == ARROW_VERSION_4 || version == ARROW_VERSION_5 ||
           fail(error, "Arrow metadata version %d is unsupported", (int)version + 1);
}

// The end marker is optional, and so is the continuation marker, which Arrow 0.15 introduced.
static bool read_message(ArrowReader *reader, Message *message, Error *error) {
    *message = (Message){0};
    Bytes size, metadata;
    if (reader->position == reader->bytes.size)
        return true;
    if (!take(reader, sizeof(uint32_t), &size, error) ||
        (load_u32(size.data) == ARROW_CONTINUATION &&
         !take(reader, sizeof(uint32_t), &size, error)))
        return false;
    if (load_u32(size.data) == 0) {
        reader->position = reader->bytes.size;
        return true;
    }
    if (!take(reader, load_u32(size.data), &metadata, error))
        return false;
    FlatTable table = flat_open(&message->flat, metadata);
    message->found = true;
    message->version = flat_integer(table, MESSAGE_VERSION, 2, 0);
    message->header_kind = flat_integer(table, MESSAGE_HEADER_KIND, 1, 0);
    message->header = flat_table(table, MESSAGE_HEADER);
    int64_t body_size = flat_integer(table, MESSAGE_BODY_SIZE, 8, 0);
    message->flat.damaged |= !message->header.at;
    return flat_check(&message->flat, error) && check_version(message->version, error) &&
           take(reader, (uint64_t)body_size, &message->body, error);
}

static bool has_magic_at(Bytes bytes, size_t offset) {
    Bytes part;
    return bytes_slice(bytes, offset, MAGIC_SIZE, &part) &&
           bytes_equal(part, bytes_of_text(ARROW_FILE_MAGIC));
}

static bool begin_stream(ArrowReader *reader, Error *error) {
    if (has_magic_at(reader->bytes, 0))
        return fail(error, "this is an Arrow file, not an Arrow stream");
    Message message;
    if (!read_message(reader, &message, error))
        return false;
    if (!message.found)
        return fail(error, "the Arrow stream is empty");
    if (message.header_kind != HEADER_SCHEMA)
        return fail(error, "the Arrow stream does not start with a schema");
    return stored_schema_read(message.header, message.version, &reader->arena, &reader->schema,
                              error);
}

static bool begin_file(ArrowReader *reader, Error *error) {
    Bytes bytes = reader->bytes;
    if (bytes.size < MAGIC_SIZE + FILE_TRAILER_SIZE || !has_magic_at(bytes, 0) ||
        !has_magic_at(bytes, bytes.size - MAGIC_SIZE))
        return fail(error, "this is not an Arrow file, or it is cut short");
    size_t footer_end = bytes.size - FILE_TRAILER_SIZE;
    size_t footer_size = load_u32(bytes.data + footer_end);
    if (footer_size > footer_end - MAGIC_SIZE)
        return fail(error, "the Arrow footer is larger than its file");
    reader->is_file = true;
    reader->position = MAGIC_SIZE;
    reader->bytes.size = footer_end - footer_size;

    FlatReader flat;
    FlatTable footer = flat_open(&flat, (Bytes){bytes.data + reader->bytes.size, footer_size});
    int64_t version = flat_integer(footer, FOOTER_VERSION, 2, 0);
    FlatTable schema = flat_table(footer, FOOTER_SCHEMA);
    FlatVector blocks = flat_vector(footer, FOOTER_BATCHES, sizeof(ArrowBlock));
    reader->blocks = (Bytes){blocks.items, blocks.count * sizeof(ArrowBlock)};
    flat.damaged |= !schema.at;
    return flat_check(&flat, error) && check_version(version, error) &&
           stored_schema_read(schema, version, &reader->arena, &reader->schema, error);
}

static bool open_with(bool (*begin)(ArrowReader *, Error *), Bytes bytes, ArrowReader **reader,
                      Error *error) {
    *reader = calloc(1, sizeof **reader);
    if (!*reader)
        return fail_no_memory(error);
    (*reader)->bytes = bytes;
    if (begin(*reader, error))
        return true;
    arrow_close(*reader);
    *reader = NULL;
    return false;
}

bool arrow_open_stream(Bytes bytes, ArrowReader **reader, Error *error) {
    return open_with(begin_stream, bytes, reader, error);
}

bool arrow_open_file(Bytes bytes, ArrowReader **reader, Error *error) {
    return open_with(begin_file, bytes, reader, error);
}

void arrow_close(ArrowReader *reader) {
    if (!reader)
        return;
    decoder_free(&reader->decoder);
    arena_free(&reader->arena);
    free(reader);
}

// Of equal keys the last counts, as in Lance.
bool arrow_metadata(const ArrowReader *reader, const char *key, Bytes *value) {
    for (size_t i = reader->schema.metadata_count; i-- > 0;) {
        if (bytes_equal(reader->schema.metadata[i].key, bytes_of_text(key))) {
            *value = reader->schema.metadata[i].value;
            return true;
        }
    }
    return false;
}

static bool visit_fields(const StoredField *fields, size_t count, bool top_level,
                         ArrowFieldVisitor *visit, void *context) {
    for (const StoredField *field = fields; count > 0; field++, count--)
        if (!visit(context, field->id, field->name, top_level) ||
            !visit_fields(field->children, field->child_count, false, visit, context))
            return false;
    return true;
}

bool arrow_visit_fields(const ArrowReader *reader, ArrowFieldVisitor *visit, void *context) {
    return visit_fields(reader->schema.fields, reader->schema.field_count, true, visit, context);
}

void arrow_pass_over_ids_from(ArrowReader *reader, int32_t id) {
    reader->decoder.passes_over = true;
    reader->decoder.first_passed_id = id;
}

// It is decoded only if a batch needs it, so one that is damaged harms only its own column.
static bool keep_dictionary(ArrowReader *reader, const Message *message, Error *error) {
    StoredDictionary dictionary = {flat_integer(message->header, DICTIONARY_ID, 8, 0),
                                   flat_integer(message->header, DICTIONARY_IS_DELTA, 1, false)};
    if (!stored_batch_read(flat_table(message->header, DICTIONARY_BATCH), message->body,
                           &dictionary.items, error))
        dictionary.items = (StoredBatch){0};
    return VECTOR_APPEND(&reader->decoder.dictionaries, dictionary) || fail_no_memory(error);
}

static bool next_in_stream(ArrowReader *reader, Message *message, Error *error) {
    while (read_message(reader, message, error)) {
        if (!message->found || message->header_kind != HEADER_DICTIONARY_BATCH)
            return true;
        if (!keep_dictionary(reader, message, error))
            return false;
    }
    return false;
}

// Blocks must ascend, or a small file could list one large batch again and again.
static bool next_in_file(ArrowReader *reader, Message *message, Error *error) {
    ArrowBlock block;
    *message = (Message){0};
    if (!reader->blocks.size)
        return true;
    memcpy(&block, reader->blocks.data, sizeof block);
    reader->blocks.data += sizeof block;
    reader->blocks.size -= sizeof block;
    if (block.offset < reader->position || block.offset > reader->bytes.size)
        return fail(error, "the Arrow footer lists a batch out of order or outside the file");
    reader->position = block.offset;
    return read_message(reader, message, error) &&
           (message->found || fail(error, "the Arrow footer lists a batch that is not there"));
}

static bool enter_batch(ArrowReader *reader, const Message *message, Error *error) {
    if (message->header_kind != HEADER_RECORD_BATCH)
        return fail(error, "an Arrow message of kind %d stands where a record batch belongs",
                    (int)message->header_kind);
    if (!stored_batch_read(message->header, message->body, &reader->batch, error))
        return false;
    if (reader->batch.unbacked_slots > LIMIT_ARROW_UNBACKED_SLOTS - reader->unbacked_slots)
        return fail_over_limit(
            error, "record batches claim more than the limit of %zu values with no bytes",
            LIMIT_ARROW_UNBACKED_SLOTS);
    reader->unbacked_slots += reader->batch.unbacked_slots;
    reader->has_batch = true;
    return true;
}

bool arrow_next_batch(ArrowReader *reader, bool *found, size_t *row_count, Error *error) {
    Message message;
    reader->has_batch = false;
    bool ok = (reader->is_file ? next_in_file : next_in_stream)(reader, &message, error) &&
              (!message.found || enter_batch(reader, &message, error));
    *found = reader->has_batch;
    *row_count = reader->has_batch ? reader->batch.row_count : 0;
    return ok;
}

bool arrow_decode_batch(ArrowReader *reader, Batch *batch, Error *error) {
    if (!reader->has_batch)
        return fail(error, "there is no record batch to decode");
    return decoder_decode(&reader->decoder, &reader->schema, &reader->batch, batch, error);
}
