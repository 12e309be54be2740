// Derives the stored schema and the signature from a table's fields.
#include "memwal/wal/schema.h"

#include "util/message.h"
#include "util/text.h"

#include <stdlib.h>

bool column_name_is_hidden(const char *name) {
    return text_is_word(bytes_of_text(name), TOMBSTONE_COLUMN) ||
           text_is_word(bytes_of_text(name), SHARD_ID_COLUMN);
}

bool column_name_is_reserved(const char *name) {
    static const char *const of_lance[] = {"_rowid", "_rowaddr", "_rowoffset",
                                           "_row_created_at_version",
                                           "_row_last_updated_at_version"};
    for (size_t i = 0; i < COUNT_OF(of_lance); i++)
        if (text_is_word(bytes_of_text(name), of_lance[i]))
            return true;
    return column_name_is_hidden(name);
}

static bool check_columns(const Schema *table, bool for_writing, Error *error) {
    if (table->field_count == 0)
        return fail(error, "the table has no columns");
    for (const Field *field = table->fields; field < table->fields + table->field_count; field++) {
        if (for_writing && !field_check_writable(field, error))
            return false;
        if (column_name_is_hidden(field->name))
            return fail(error, "the column name '%s' is reserved", field->name);
    }
    return true;
}

static Pb__Field tombstone_field(int32_t id) {
    Pb__Field field = PB__FIELD__INIT;
    field.name = TOMBSTONE_COLUMN;
    field.logical_type = "bool";
    field.has_id = field.has_parent_id = true;
    field.id = id;
    field.parent_id = -1;
    return field;
}

// Whether the message at `index` or one of its descendants is part of the key.
static bool holds_key(const Schema *table, size_t index) {
    do {
        if (table->messages[index]->primary_key)
            return true;
    } while (++index < table->message_count && table->messages[index]->parent_id != -1);
    return false;
}

static bool build_stored(WalSchema *schema, Error *error) {
    const Schema *table = &schema->table;
    size_t count = table->message_count;
    Pb__Field *fields = ARENA_ARRAY(&schema->memory, Pb__Field, count + 1);
    Pb__Field **messages = ARENA_ARRAY(&schema->memory, Pb__Field *, count + 1);
    if (!fields || !messages)
        return fail_no_memory(error);
    int32_t highest_id = table->by_id[count - 1]->id;
    if (highest_id == INT32_MAX)
        return fail(error, "no field id is left for " TOMBSTONE_COLUMN);
    for (size_t i = 0; i < count; i++) {
        fields[i] = *table->messages[i];
        if (fields[i].parent_id == -1 && !holds_key(table, i))
            fields[i].has_nullable = fields[i].nullable = true;
        messages[i] = &fields[i];
    }
    fields[count] = tombstone_field(highest_id + 1);
    messages[count] = &fields[count];
    if (!schema_build(messages, count + 1, table->metadata, table->metadata_count, &schema->memory,
                      &schema->stored, error))
        return false;
    schema->stored.fields[table->field_count].is_marker = true;
    return true;
}

// Presence follows the value, so that equal schemas from different writers give equal bytes.
static Pb__Field essentials(const Pb__Field *source) {
    Pb__Field field = PB__FIELD__INIT;
    field.name = source->name;
    field.logical_type = source->logical_type;
    field.has_id = field.has_parent_id = field.has_nullable = true;
    field.has_primary_key = field.has_primary_key_position = true;
    field.id = source->id;
    field.parent_id = source->parent_id;
    field.nullable = source->nullable;
    field.primary_key = source->primary_key;
    field.primary_key_position = source->primary_key_position;
    return field;
}

static bool build_signature(WalSchema *schema, Error *error) {
    // Messages in a row decode as one, with their fields joined.
    for (size_t i = 0; i < schema->table.message_count; i++) {
        Pb__Field field = essentials(schema->table.messages[i]), *pointer = &field;
        Pb__Manifest manifest = PB__MANIFEST__INIT;
        manifest.n_fields = 1;
        manifest.fields = &pointer;
        message_encode(&manifest.base, &schema->signature);
    }
    return buffer_check(&schema->signature, error);
}

static bool build(Bytes signature, bool for_writing, WalSchema **created, Error *error) {
    WalSchema *schema = calloc(1, sizeof *schema);
    *created = NULL;
    if (!schema)
        return fail_no_memory(error);
    Pb__Manifest *manifest =
        message_decode(&pb__manifest__descriptor, signature, &schema->memory, error);
    if (manifest &&
        schema_build(manifest->fields, manifest->n_fields, manifest->schema_metadata,
                     manifest->n_schema_metadata, &schema->memory, &schema->table, error) &&
        check_columns(&schema->table, for_writing, error) && build_stored(schema, error) &&
        build_signature(schema, error)) {
        *created = schema;
        return true;
    }
    wal_schema_free(schema);
    return false;
}

bool wal_schema_from_signature(Bytes signature, WalSchema **schema, Error *error) {
    return build(signature, true, schema, error);
}

static bool create(const Pb__Manifest *manifest, bool for_writing, WalSchema **schema,
                   Error *error) {
    Pb__Manifest part = PB__MANIFEST__INIT;
    part.n_fields = manifest->n_fields;
    part.fields = manifest->fields;
    part.n_schema_metadata = manifest->n_schema_metadata;
    part.schema_metadata = manifest->schema_metadata;
    Buffer encoded = {0};
    message_encode(&part.base, &encoded);
    bool ok =
        buffer_check(&encoded, error) && build(buffer_bytes(&encoded), for_writing, schema, error);
    buffer_free(&encoded);
    return ok;
}

bool wal_schema_create(const Pb__Manifest *manifest, WalSchema **schema, Error *error) {
    return create(manifest, true, schema, error);
}

bool wal_schema_create_for_reading(const Pb__Manifest *manifest, WalSchema **schema, Error *error) {
    return create(manifest, false, schema, error);
}

void wal_schema_free(WalSchema *schema) {
    if (!schema)
        return;
    buffer_free(&schema->signature);
    arena_free(&schema->memory);
    free(schema);
}

bool wal_schema_check_same(const WalSchema *schema, const WalSchema *declared, const char *uri,
                           Error *error) {
    if (wal_schema_matches(schema, declared))
        return true;
    if (schema_extends(&schema->table, &declared->table) ||
        schema_extends(&declared->table, &schema->table))
        return fail_as(error, ERROR_CONFLICT,
                       "%s: a column was added or dropped during the transaction", uri);
    return fail_as(error, ERROR_SCHEMA_CHANGED,
                   "%s: the table's schema changed after it was opened here", uri);
}
