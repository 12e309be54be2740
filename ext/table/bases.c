// Opens the stores that a manifest's base paths name.
#include "table/bases.h"

#include "store/uri.h"

#include <inttypes.h>

// Leaves `*found` NULL if the place is refused or does not exist.
static bool open_if_there(const Store *table, const char *uri, Store **found, Error *error) {
    Store *store = NULL;
    StoreListing listing = {0};
    bool ok =
        store_open(uri, table->interrupt, &store, error) && store_list(store, "", &listing, error);
    if (ok && listing.exists)
        *found = store;
    else
        store_close(store);
    store_listing_free(&listing);
    return ok || !error_ends_query(error);
}

// The path is relative to its writer's working directory, which is recorded nowhere. Lance takes
// its own. Where that leads to nothing, the writer's is likely to lie above the table.
static bool search_relative(const Store *table, const char *path, Store **found, Error *error) {
    Arena names = {0};
    bool ok = open_if_there(table, path, found, error);
    for (size_t length = strlen(table->location); ok && !*found && length-- > 0;) {
        if (table->location[length] != '/')
            continue;
        arena_reset(&names);
        const char *candidate = arena_printf(&names, "%.*s/%s", (int)length, table->location, path);
        ok = candidate ? open_if_there(table, candidate, found, error) : fail_no_memory(error);
    }
    arena_free(&names);
    return ok;
}

static bool connect_base(const Store *table, Base *base, Arena *arena, Error *error) {
    const char *path = base->path;
    bool is_relative = uri_scheme(path) == URI_PATH && path[0] && path[0] != '/';
    if (is_relative && uri_scheme(table->location) == URI_PATH &&
        !search_relative(table, path, &base->store, error))
        return false;
    if (base->store || store_open(path, table->interrupt, &base->store, error))
        return true;
    if (error_ends_query(error))
        return false;
    base->refusal = arena_copy(arena, bytes_of_text(error->message));
    return base->refusal || fail_no_memory(error);
}

bool bases_open(Bases *bases, const Store *table, const char *path, const Base **base,
                Error *error) {
    *base = name_map_find(&bases->by_path, bytes_of_text(path));
    if (*base)
        return true;
    if (bases->opened.count >= LIMIT_BASE_PATHS)
        return fail_over_limit(error, "over the limit of %zu base paths", LIMIT_BASE_PATHS);
    if (strlen(path) >= LIMIT_PATH_BYTES)
        return fail_over_limit(error, "a base path is over the path limit of %zu bytes",
                               LIMIT_PATH_BYTES);
    Base *added = ARENA_ARRAY(&bases->memory, Base, 1);
    if (added)
        added->path = arena_copy(&bases->memory, bytes_of_text(path));
    if (!added || !added->path || !VECTOR_APPEND(&bases->opened, added))
        return fail_no_memory(error);
    *base = added;
    return connect_base(table, added, &bases->memory, error) &&
           name_map_add(&bases->by_path, added->path, added, error);
}

void bases_free(Bases *bases) {
    for (size_t i = 0; i < bases->opened.count; i++)
        store_close(bases->opened.items[i]->store);
    VECTOR_FREE(&bases->opened);
    name_map_free(&bases->by_path);
    arena_free(&bases->memory);
}

const Pb__BasePath *base_path_find(const Manifest *manifest, uint32_t id) {
    const Pb__Manifest *message = manifest->message;
    for (size_t i = 0; i < message->n_base_paths; i++)
        if (message->base_paths[i]->id == id)
            return message->base_paths[i];
    return NULL;
}

const char *base_key(const Pb__BasePath *declared, FilePlace place, Arena *arena) {
    if (!declared->is_dataset_root)
        place.directory = "";
    return file_place_key((Bytes){0}, place, arena);
}

static bool locate(Bases *bases, const Manifest *manifest, FilePlace place, Arena *arena,
                   StoredFile *file, Error *error) {
    Store *table = manifest->file.store;
    if (!place.name)
        return fail_no_memory(error);
    if (!file_place_is_valid(place))
        return fail(error, "it refers to '%s', which is no file inside the table", place.name);
    if (!place.has_base) {
        *file = (StoredFile){table, file_place_key(manifest_key_root(manifest->key), place, arena)};
        return file->key || fail_no_memory(error);
    }
    const Pb__BasePath *declared = base_path_find(manifest, place.base_id);
    const Base *base;
    if (!declared)
        return fail(error, "it refers to '%s' in base path %" PRIu32 ", which it does not declare",
                    place.name, place.base_id);
    if (!bases_open(bases, table, declared->path, &base, error))
        return false;
    if (!base->store)
        return fail(error, "'%s' lies in a base path that cannot be reached: %s", place.name,
                    base->refusal);
    *file = (StoredFile){base->store, base_key(declared, place, arena)};
    return file->key || fail_no_memory(error);
}

bool bases_locate(Bases *bases, const Manifest *manifest, FilePlace place, Arena *arena,
                  StoredFile *file, Error *error) {
    return locate(bases, manifest, place, arena, file, error) || fail_in_manifest(error, manifest);
}
