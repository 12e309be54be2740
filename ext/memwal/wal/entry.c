// Writes and reads the metadata and the batches of one WAL entry.
#include "memwal/wal/entry.h"

#include "format/arrow/arrow.h"
#include "memwal/wal/schema.h"
#include "table/history/reused_ids.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdio.h>

#define EPOCH_KEY "writer_epoch"
#define FENCE_KEY "fence_sentinel"
#define BASE_VERSION_KEY "sqlite-lance:base_version"
#define EMPTIED_KEY "emptied"
#define TOKEN_KEY "sqlite-lance:token"
#define SYNCED_KEY "sqlite-lance:synced"
#define MOVE_KEY "sqlite-lance:ends_move"
#define CUT_KEY "next_generation"
#define BLOB_KEY_PREFIX "mem_wal_target_"

typedef struct {
    char text[24];
} Decimal;

static Decimal decimal(uint64_t number) {
    Decimal result;
    snprintf(result.text, sizeof result.text, "%" PRIu64, number);
    return result;
}

// Lance takes these keys for facts about the entry, so a table's own must not reach it.
static bool is_reserved(const char *key) {
    static const char *const reserved[] = {
        EPOCH_KEY,
        WAL_GENERATION_KEY,
        FENCE_KEY,
        BLOB_KEY_PREFIX "generation",
        BLOB_KEY_PREFIX "generation_dir",
        BLOB_KEY_PREFIX "data_file",
        BLOB_KEY_PREFIX "creator_epoch",
        BLOB_KEY_PREFIX "batch_capacity",
    };
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (strcmp(key, reserved[i]) == 0)
            return true;
    return false;
}

// Lance refuses an entry whose metadata is not the table's, unless a field differs too: then it
// fits the whole schema. So the tombstone is declared nullable.
static bool declare(Schema *schema, Arena *arena, Error *error) {
    Pb__Entry **metadata = ARENA_ARRAY(arena, Pb__Entry *, schema->metadata_count + 1);
    Field *fields = ARENA_ARRAY(arena, Field, schema->field_count);
    if (!metadata || !fields)
        return fail_no_memory(error);
    size_t kept = 0;
    for (size_t i = 0; i < schema->metadata_count; i++)
        if (!is_reserved(schema->metadata[i]->key))
            metadata[kept++] = schema->metadata[i];
    for (size_t i = 0; i < schema->field_count; i++) {
        fields[i] = schema->fields[i];
        fields[i].nullable |= fields[i].is_marker;
    }
    schema->metadata = metadata;
    schema->metadata_count = kept;
    schema->fields = fields;
    return true;
}

bool wal_entry_encode(const Batch *batch, WalLabel label, Rope *entry, Error *error) {
    Schema schema = *batch->schema;
    Arena arena = {0};
    Decimal epoch = decimal(label.epoch), generation = decimal(label.generation);
    Decimal version = decimal(label.base_version), token = decimal(label.token);
    ArrowMetadata own[6] = {{EPOCH_KEY, epoch.text},
                            {BASE_VERSION_KEY, version.text},
                            {TOKEN_KEY, token.text},
                            {SYNCED_KEY, label.is_synced ? "1" : "0"}};
    size_t own_count = 4;
    if (label.generation)
        own[own_count++] = (ArrowMetadata){WAL_GENERATION_KEY, generation.text};
    if (label.ends_move)
        own[own_count++] = (ArrowMetadata){MOVE_KEY, "1"};
    bool ok = declare(&schema, &arena, error) &&
              arrow_write_stream(&schema, own, own_count, batch, entry, error);
    arena_free(&arena);
    return ok;
}

bool wal_fence_encode(uint64_t epoch, uint64_t next_generation, Rope *entry, Error *error) {
    static const Schema no_fields = {0};
    Decimal epoch_text = decimal(epoch), next = decimal(next_generation);
    const ArrowMetadata own[] = {
        {EPOCH_KEY, epoch_text.text}, {FENCE_KEY, "true"}, {CUT_KEY, next.text}};
    return arrow_write_stream(&no_fields, own, COUNT_OF(own) - (next_generation == 0), NULL, entry,
                              error);
}

bool wal_emptied_encode(uint64_t epoch, Rope *entry, Error *error) {
    static const Schema no_fields = {0};
    Decimal epoch_text = decimal(epoch);
    const ArrowMetadata own[] = {
        {EPOCH_KEY, epoch_text.text}, {FENCE_KEY, "true"}, {EMPTIED_KEY, "true"}};
    return arrow_write_stream(&no_fields, own, COUNT_OF(own), NULL, entry, error);
}

// We lay a message out from its front, where Arrow's libraries build it from its back. So the root
// link and the vtable that follow the stream's first eight bytes are ours alone.
static bool has_our_layout(Bytes bytes) {
    static const uint8_t opening[] = {16, 0, 0, 0, 12, 0, 24, 0, 4, 0, 6, 0, 8, 0, 16, 0};
    Bytes found;
    return bytes_slice(bytes, 8, sizeof opening, &found) &&
           bytes_equal(found, (Bytes){opening, sizeof opening});
}

// Arrow lets a stream stop without its end marker, but we always write one. Without this check, an
// unsynced entry that a power cut ended after its schema would pass for a fence.
static bool check_whole(Bytes bytes, const WalEntry *entry, Error *error) {
    return !entry->is_ours || load_u64(bytes.data + bytes.size - sizeof(uint64_t)) == UINT32_MAX ||
           fail(error, "the entry is cut short: it lacks its end marker");
}

static bool number_in(const ArrowReader *reader, const char *key, uint64_t *number) {
    Bytes text;
    if (arrow_metadata(reader, key, &text) && text_to_u64(text, number))
        return true;
    *number = 0;
    return false;
}

// A set of blob keys in an entry of ours came from the table's metadata, and ties it to nothing.
static void read_header(Bytes bytes, const ArrowReader *reader, WalEntry *entry) {
    Bytes unused;
    entry->is_ours = has_our_layout(bytes);
    entry->has_epoch = number_in(reader, EPOCH_KEY, &entry->epoch);
    number_in(reader, WAL_GENERATION_KEY, &entry->generation);
    uint64_t synced = 0;
    if (entry->is_ours && number_in(reader, BASE_VERSION_KEY, &entry->base_version)) {
        number_in(reader, TOKEN_KEY, &entry->token);
        number_in(reader, SYNCED_KEY, &synced);
        entry->ends_move = arrow_metadata(reader, MOVE_KEY, &unused);
    } else if (entry->is_ours && arrow_metadata(reader, FENCE_KEY, &unused)) {
        number_in(reader, CUT_KEY, &entry->next_generation);
    }
    entry->is_synced = synced;
    entry->is_tied_to_blobs =
        !entry->is_ours && arrow_metadata(reader, BLOB_KEY_PREFIX "generation", &unused);
}

static bool decode_batch(ArrowReader *reader, const Schema *schema, MemTable *rows, Error *error) {
    Batch batch = {0};
    bool ok =
        batch_init(&batch, schema, error) && arrow_decode_batch(reader, &batch, error) &&
        (!rows || (memtable_adopt(rows, &batch, error) && memtable_check_limits(rows, error)));
    batch_free(&batch);
    return ok;
}

// Decodes the batches only if it is given a schema.
static bool read_batches(ArrowReader *reader, const Schema *schema, MemTable *rows, WalEntry *entry,
                         Error *error) {
    for (;;) {
        bool found;
        size_t row_count;
        if (!arrow_next_batch(reader, &found, &row_count, error))
            return false;
        if (!found)
            return true;
        entry->is_fence = false;
        entry->has_empty_batch |= row_count == 0;
        if (!checked_add(entry->row_count, row_count, &entry->row_count))
            return fail(error, "damaged: its row counts overflow");
        if (schema && row_count > 0 && !decode_batch(reader, schema, rows, error))
            return false;
    }
}

typedef VECTOR(FieldName) FieldNames;

// The marker is no column, whatever its id is.
static bool list_field(void *context, int32_t id, Bytes name, bool top_level) {
    FieldNames *names = context;
    FieldName field = {id, name};
    return (top_level ? bytes_equal(name, bytes_of_text(TOMBSTONE_COLUMN)) : id < 0) ||
           VECTOR_APPEND(names, field);
}

static bool pass_over_dropped(ArrowReader *reader, const WalEntry *entry, Manifest *base,
                              Instant written, Error *error) {
    if (!base || entry->base_version == base->message->version)
        return true;
    FieldNames names = {0};
    int64_t first_id = NO_REUSED_ID;
    bool ok = arrow_visit_fields(reader, list_field, &names) || fail_no_memory(error);
    RowOrigin origin = {names.items, names.count, entry->base_version, written, true};
    ok = ok && reused_ids_find(base, base->file.store, &origin, &first_id, error);
    if (first_id != NO_REUSED_ID)
        arrow_pass_over_ids_from(reader, (int32_t)first_id);
    VECTOR_FREE(&names);
    return ok;
}

typedef struct {
    Bytes bytes;
    WalValidation validation;
    const Schema *schema;
    Manifest *base; // or NULL
    Instant written;
} Reading;

static bool read_entry(Reading reading, MemTable *rows, WalEntry *entry, Error *error) {
    ArrowReader *reader;
    *entry = (WalEntry){.is_fence = true};
    if (!arrow_open_stream(reading.bytes, &reader, error))
        return false;
    read_header(reading.bytes, reader, entry);
    const Schema *schema = reading.validation == WAL_VALUES ? reading.schema : NULL;
    bool ok = (reading.validation == WAL_FRAMING || entry->has_epoch ||
               fail(error, "the entry has no " EPOCH_KEY)) &&
              pass_over_dropped(reader, entry, reading.base, reading.written, error) &&
              read_batches(reader, schema, rows, entry, error) &&
              check_whole(reading.bytes, entry, error);
    Bytes unused;
    entry->is_emptied = ok && entry->is_fence && arrow_metadata(reader, EMPTIED_KEY, &unused);
    arrow_close(reader);
    return ok &&
           (!entry->is_emptied || reading.validation != WAL_VALUES ||
            fail_as(error, ERROR_ABSENT, "a vacuum has removed the entry's rows, as flushed"));
}

bool wal_entry_read(Bytes bytes, WalValidation validation, const Schema *schema, MemTable *rows,
                    WalEntry *entry, Error *error) {
    return read_entry((Reading){bytes, validation, schema}, rows, entry, error);
}

bool wal_entry_read_rows(Bytes bytes, Instant written, Manifest *base, const Schema *schema,
                         MemTable *rows, WalEntry *entry, Error *error) {
    return read_entry((Reading){bytes, WAL_VALUES, schema, base, written}, rows, entry, error);
}
