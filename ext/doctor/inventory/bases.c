// Base paths: the other places where a manifest's files may lie. Branches use them to point back
// into the table.
#include "doctor/look.h"

#include "store/uri.h"
#include "util/text.h"

// Leaves `*found` NULL if the place is refused or does not exist.
static bool open_if_there(const Look *look, const char *uri, Store **found, Error *error) {
    Store *store = NULL;
    StoreListing listing = {0};
    bool ok = store_open(uri, look->store->interrupt, &store, error) &&
              store_list(store, "", &listing, error);
    if (ok && listing.exists)
        *found = store;
    else
        store_close(store);
    store_listing_free(&listing);
    return ok || !error_ends_query(error);
}

// The path is relative to its writer's working directory, which is recorded nowhere. Lance takes
// its own. Where that leads to nothing, the writer's is likely to lie above the table.
static bool search_relative(Look *look, const char *path, Store **found, Error *error) {
    const char *table = look->store->location;
    if (!open_if_there(look, path, found, error))
        return false;
    for (size_t length = strlen(table); !*found && length-- > 0;) {
        if (table[length] != '/')
            continue;
        buffer_truncate(&look->path, 0);
        buffer_printf(&look->path, "%.*s/%s", (int)length, table, path);
        const char *candidate = buffer_text(&look->path);
        if (!candidate)
            return fail_no_memory(error);
        if (!open_if_there(look, candidate, found, error))
            return false;
    }
    return true;
}

static bool locate(Look *look, const char *path, Base *base, Error *error) {
    bool is_relative = uri_scheme(path) == URI_PATH && path[0] && path[0] != '/';
    if (is_relative && !look->store->remote && !search_relative(look, path, &base->store, error))
        return false;
    if (base->store || store_open(path, look->store->interrupt, &base->store, error)) {
        path = base->store->location;
    } else {
        if (error_ends_query(error))
            return false;
        base->refusal = arena_copy(&look->tree->memory, bytes_of_text(error->message));
    }
    // No path inside the table starts with "./", so none can be mistaken for one in this base.
    base->location =
        arena_printf(&look->tree->memory, "%s%s%s", is_relative && !base->store ? "./" : "", path,
                     text_ends_with(path, "/") ? "" : "/");
    return (base->location && (base->store || base->refusal)) || fail_no_memory(error);
}

bool base_open(Look *look, const char *path, const Base **opened, Error *error) {
    *opened = name_map_find(&look->bases_by_path, bytes_of_text(path));
    if (*opened)
        return true;
    if (look->bases_by_path.count >= LIMIT_BASE_PATHS)
        return fail(error, "over the limit of %zu base paths", LIMIT_BASE_PATHS);
    if (strlen(path) >= LIMIT_PATH_BYTES)
        return fail(error, "a base path is over the path limit of %zu bytes", LIMIT_PATH_BYTES);
    Base *base = ARENA_ARRAY(&look->tree->memory, Base, 1);
    const char *name = arena_copy(&look->tree->memory, bytes_of_text(path));
    if (!base || !name)
        return fail_no_memory(error);
    *opened = base;
    buffer_append(&look->bases, &base, sizeof base);
    return buffer_check(&look->bases, error) && locate(look, path, base, error) &&
           name_map_add(&look->bases_by_path, name, base, error) &&
           (base->store ||
            report(error, look, CODE_BASE_PATH_UNREACHABLE, name, "%s", base->refusal));
}

Node *base_node(Look *look, const Base *base, const char *directory, const char *name,
                Error *error) {
    Buffer *path = &look->path;
    buffer_truncate(path, 0);
    buffer_append_text(path, base->location);
    buffer_append_text(path, directory);
    buffer_append_text(path, name);
    const char *full = buffer_text(path), *table = look->store->location;
    if (!full) {
        fail_no_memory(error);
        return NULL;
    }
    size_t length = strlen(table) - text_ends_with(table, "/");
    if (base->store && strncmp(full, table, length) == 0 && full[length] == '/')
        return file_tree_node(look->tree, bytes_of_text(full + length + 1), error);
    Node *node = file_tree_node(look->tree, buffer_bytes(path), error);
    if (node && !node->present) {
        node->store = base->store;
        node->key = node->path + strlen(base->location);
        node->unreachable = !base->store;
    }
    return node;
}

void bases_close(Look *look) {
    for (size_t i = 0; i < BUFFER_COUNT(&look->bases, Base *); i++)
        store_close(BUFFER_ITEMS(&look->bases, Base *)[i]->store);
    buffer_free(&look->bases);
    name_map_free(&look->bases_by_path);
}
