// Writes and reads the metadata that marks a field as part of the primary key.
#include "table/commit/key_markers.h"

#include "util/message.h"
#include "util/text.h"

#define KEY_MARKER "lance-schema:unenforced-primary-key"
#define POSITION_MARKER KEY_MARKER ":position"

static Pb__Entry text_entry(char *key, char *value) {
    Pb__Entry entry = PB__ENTRY__INIT;
    entry.key = key;
    entry.has_value = true;
    entry.value = (ProtobufCBinaryData){strlen(value), (uint8_t *)value};
    return entry;
}

Pb__MapUpdate *key_markers_create(size_t position, Arena *arena) {
    typedef struct {
        Pb__MapUpdate map;
        Pb__Entry entries[2];
        Pb__Entry *pointers[2];
    } Markers;
    Markers *markers = ARENA_ARRAY(arena, Markers, 1);
    char *number = arena_printf(arena, "%zu", position);
    if (!markers || !number)
        return NULL;
    *markers = (Markers){PB__MAP_UPDATE__INIT,
                         {text_entry(KEY_MARKER, "true"), text_entry(POSITION_MARKER, number)},
                         {&markers->entries[0], &markers->entries[1]}};
    markers->map.entries = markers->pointers;
    markers->map.n_entries = position ? 2 : 1;
    return &markers->map;
}

void field_derive_key(Pb__Field *field) {
    for (size_t i = 0; i < field->n_metadata; i++) {
        const Pb__Entry *entry = field->metadata[i];
        uint64_t position;
        if (strcmp(entry->key, KEY_MARKER) == 0 &&
            text_is_word(message_bytes(entry->value), "true"))
            field->has_primary_key = field->primary_key = true;
        if (strcmp(entry->key, POSITION_MARKER) == 0 &&
            text_to_u64(message_bytes(entry->value), &position)) {
            field->has_primary_key_position = true;
            field->primary_key_position = (uint32_t)position;
        }
    }
}
