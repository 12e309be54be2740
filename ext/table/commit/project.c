// Project, which changes a table's fields and nothing else, and the markers of a primary key.
#include "table/commit/next_version.h"

#define KEY_MARKER "lance-schema:unenforced-primary-key"
#define POSITION_MARKER KEY_MARKER ":position"

// A field has to say it twice: Lance's table layer reads its members, and its MemWAL writer the
// metadata.
bool field_join_key(Pb__Field *field, size_t position, Arena *arena, Error *error) {
    Pb__Entry *markers = ARENA_ARRAY(arena, Pb__Entry, 2);
    Pb__Entry **metadata = ARENA_ARRAY(arena, Pb__Entry *, field->n_metadata + 2);
    char *number = arena_printf(arena, "%zu", position);
    if (!markers || !metadata || !number)
        return fail_no_memory(error);
    markers[0] = metadata_entry(KEY_MARKER, "true");
    markers[1] = metadata_entry(POSITION_MARKER, number);
    size_t count = 0;
    metadata[count++] = &markers[0];
    if (position)
        metadata[count++] = &markers[1];
    for (size_t i = 0; i < field->n_metadata; i++)
        if (strcmp(field->metadata[i]->key, KEY_MARKER) != 0 &&
            strcmp(field->metadata[i]->key, POSITION_MARKER) != 0)
            metadata[count++] = field->metadata[i];
    field->metadata = metadata;
    field->n_metadata = count;
    field->nullable = false;
    field->has_primary_key = field->primary_key = true;
    field->has_primary_key_position = position > 0;
    field->primary_key_position = (uint32_t)position;
    return true;
}

bool next_version_as_project(NextVersion *next, Pb__Field **fields, size_t count,
                             bool keeps_nullability, Error *error) {
    Pb__Project *project = NEXT_VERSION_OPERATION(next, project, error);
    if (!project)
        return false;
    project->has_preserves_nullability = project->preserves_nullability = keeps_nullability;
    next->message.fields = project->fields = fields;
    next->message.n_fields = project->n_fields = count;
    return true;
}
