// Turns a list of names and types into the messages that a file stores, and a Schema over them.
#include "table/index/file_schema.h"

static Pb__Field **field_messages(const IndexField *fields, size_t count, Arena *arena) {
    Pb__Field *messages = ARENA_ARRAY(arena, Pb__Field, count);
    Pb__Field **pointers = messages ? ARENA_ARRAY(arena, Pb__Field *, count) : NULL;
    for (size_t i = 0; pointers && i < count; i++) {
        Pb__Field *message = pointers[i] = &messages[i];
        pb__field__init(message);
        message->name = (char *)fields[i].name;
        message->logical_type = (char *)fields[i].logical_type;
        message->has_id = message->has_parent_id = message->has_nullable = true;
        message->id = (int32_t)i;
        message->parent_id = -1;
        message->nullable = fields[i].nullable;
    }
    return pointers;
}

static Pb__Entry **metadata_messages(const IndexSetting *metadata, size_t count, Arena *arena) {
    Pb__Entry *messages = ARENA_ARRAY(arena, Pb__Entry, count);
    Pb__Entry **pointers = messages ? ARENA_ARRAY(arena, Pb__Entry *, count) : NULL;
    for (size_t i = 0; pointers && i < count; i++) {
        Pb__Entry *entry = pointers[i] = &messages[i];
        pb__entry__init(entry);
        entry->key = (char *)metadata[i].key;
        entry->has_value = true;
        entry->value.data = (uint8_t *)metadata[i].value;
        entry->value.len = strlen(metadata[i].value);
    }
    return pointers;
}

bool index_schema_build(const IndexField *fields, size_t field_count, const IndexSetting *metadata,
                        size_t metadata_count, Arena *arena, Schema *schema, Error *error) {
    Pb__Field **messages = field_messages(fields, field_count, arena);
    Pb__Entry **entries = metadata_messages(metadata, metadata_count, arena);
    if (!messages || !entries)
        return fail_no_memory(error);
    return schema_build(messages, field_count, entries, metadata_count, arena, schema, error);
}
