// Takes out of a version what served only a dropped column. An index on one makes Lance's filters
// on other columns fail, and a data file without a live field fails its validation.
#include "upkeep/alter/parts.h"

#include "table/fragments.h"

#include <inttypes.h>

static size_t count_remaining(const Schema *remaining, const int32_t *ids, size_t count) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += schema_find_by_id(remaining, ids[i]) != NULL;
    return found;
}

static bool drop_indexes(NextVersion *next, const Schema *remaining, Error *error) {
    const Pb__IndexSection *section;
    if (!manifest_indices(next->source, &section, error))
        return false;
    for (size_t i = 0; i < section->n_indices; i++) {
        const Pb__Index *index = section->indices[i];
        if (count_remaining(remaining, index->fields, index->n_fields) < index->n_fields &&
            !next_version_remove_index(next, index->name, error))
            return false;
    }
    return true;
}

// Says whether there was any such file.
static bool remove_dead_files(Pb__Fragment *fragment, const Schema *remaining) {
    size_t kept = 0, count = fragment->n_files;
    for (size_t i = 0; i < count; i++)
        if (count_remaining(remaining, fragment->files[i]->fields, fragment->files[i]->n_fields))
            fragment->files[kept++] = fragment->files[i];
    fragment->n_files = kept;
    return kept < count;
}

static bool drop_files(NextVersion *next, const Schema *remaining, const char *column,
                       Error *error) {
    FragmentPosition position = {0};
    Fragment fragment;
    bool ok, found;
    while ((ok = fragments_next(next->source, &position, &fragment, &found, error)) && found) {
        Pb__Fragment *message = fragment_decode(next->source, &fragment, &next->memory, error);
        if (!message)
            return false;
        if (!remove_dead_files(message, remaining))
            continue;
        if (message->n_files == 0)
            return fail(error,
                        "%s: fragment %" PRIu64 " stores nothing but column '%s', and Lance 13 "
                        "cannot scan a fragment without a file. Update or delete its rows first",
                        next->base->store->uri, fragment.id, column);
        if (!next_version_change_fragment(next, fragment.id, message, error))
            return false;
    }
    return ok;
}

bool drop_leftovers(NextVersion *next, const Schema *remaining, const char *column, Error *error) {
    return drop_indexes(next, remaining, error) && drop_files(next, remaining, column, error);
}
